#include "opmap/detail/precision/int8_impl.hpp"
