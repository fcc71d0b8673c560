#include "opmap/rules/shipped/algebra_rules_impl.hpp"
