// This is the path under which release 0.1 installed the header.
#pragma once

#include "../messages.hpp"
