#include "opmap/detail/layout/io_layout_impl.hpp"
#include "opmap/detail/rewrite/interface_impl.hpp"
#include "opmap/detail/rewrite/io_type_impl.hpp"
