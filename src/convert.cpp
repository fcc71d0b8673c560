#include "opmap/lower/convert_impl.hpp"
