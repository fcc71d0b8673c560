#include "opmap/rules/shipped/array_routes_impl.hpp"
