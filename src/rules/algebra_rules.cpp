#include "opmap/detail/rules/shipped/algebra_rules_impl.hpp"
