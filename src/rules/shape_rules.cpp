#include "opmap/detail/rules/shipped/shape_rules_impl.hpp"
