#include "opmap/detail/eval/kernels/network/product_table_impl.hpp"
