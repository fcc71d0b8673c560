#include "opmap/rules/shipped/math_routes_impl.hpp"
