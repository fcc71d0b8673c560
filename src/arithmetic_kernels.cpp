#include "opmap/detail/eval/kernels/groups/arithmetic_impl.hpp"
