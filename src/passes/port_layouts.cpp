#include "opmap/detail/lower/port_layouts_impl.hpp"
