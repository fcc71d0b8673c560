#include "opmap/rules/shipped/network_routes_impl.hpp"
