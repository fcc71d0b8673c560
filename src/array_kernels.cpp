#include "opmap/detail/eval/kernels/groups/array_impl.hpp"
