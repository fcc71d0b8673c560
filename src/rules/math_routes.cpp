#include "opmap/detail/rules/shipped/math_routes_impl.hpp"
