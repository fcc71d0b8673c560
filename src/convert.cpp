#include "opmap/detail/lower/convert_impl.hpp"
