#include "opmap/core/symbols_impl.hpp"
