#pragma once

#include "derived.hpp"
