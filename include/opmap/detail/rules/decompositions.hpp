#pragma once

// The routes that ship. A Mapping or Decomposition of the same op comes before them.

#include "opmap/detail/rules/decompose/array_routes.hpp"
#include "opmap/detail/rules/decompose/math_routes.hpp"
#include "opmap/detail/rules/decompose/network_routes.hpp"
