#include "opmap/detail/eval/kernels/network/layer_table_impl.hpp"
