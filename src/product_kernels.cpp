#include "opmap/eval/kernels/network/product_table_impl.hpp"
