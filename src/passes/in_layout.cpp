#include "opmap/detail/lower/in_layout_impl.hpp"
