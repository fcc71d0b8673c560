#include "opmap/detail/testing/cases_impl.hpp"
