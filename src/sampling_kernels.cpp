#include "opmap/eval/kernels/network/sampling_table_impl.hpp"
