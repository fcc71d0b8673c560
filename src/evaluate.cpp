#include "opmap/eval/evaluate_impl.hpp"
#include "opmap/eval/kernels/support/carriers_impl.hpp"
#include "opmap/eval/kernels/support/cells_impl.hpp"
