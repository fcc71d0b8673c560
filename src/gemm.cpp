#include "opmap/detail/eval/kernels/network/gemm_impl.hpp"
