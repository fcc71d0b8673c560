#include "opmap/detail/eval/kernels/network/sampling_table_impl.hpp"
