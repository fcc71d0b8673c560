#include "opmap/eval/kernels/network/layer_table_impl.hpp"
