#include "opmap/detail/rules/shipped/array_routes_impl.hpp"
