#include "opmap/detail/precision/half_impl.hpp"
