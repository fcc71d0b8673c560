#include "opmap/detail/eval/kernels/groups/math_impl.hpp"
