#include "opmap/detail/core/symbols_impl.hpp"
