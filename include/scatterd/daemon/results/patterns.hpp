// This is the path under which release 0.1 installed the header.
#pragma once

#include "../../release_0_1.hpp"
