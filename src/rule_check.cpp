#include "opmap/detail/testing/rule_check_impl.hpp"
