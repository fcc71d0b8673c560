#include "opmap/rules/shipped/shape_rules_impl.hpp"
