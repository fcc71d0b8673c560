#include "opmap/eval/kernels/network/gemm_impl.hpp"
