#include "opmap/detail/eval/evaluate_impl.hpp"
#include "opmap/detail/eval/kernels/support/carriers_impl.hpp"
#include "opmap/detail/eval/kernels/support/cells_impl.hpp"
