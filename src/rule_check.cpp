#include "opmap/testing/rule_check_impl.hpp"
