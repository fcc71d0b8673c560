#include "opmap/eval/kernels/groups/math_impl.hpp"
