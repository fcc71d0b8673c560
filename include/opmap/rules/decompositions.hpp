#pragma once

// The routes that ship. A Mapping or Decomposition of the same op comes before them.

#include "opmap/rules/decompose/array_routes.hpp"
#include "opmap/rules/decompose/math_routes.hpp"
#include "opmap/rules/decompose/network_routes.hpp"
