#include "opmap/eval/kernels/groups/arithmetic_impl.hpp"
