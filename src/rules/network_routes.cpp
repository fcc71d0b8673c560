#include "opmap/detail/rules/shipped/network_routes_impl.hpp"
