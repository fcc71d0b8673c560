#include "opmap/eval/kernels/groups/array_impl.hpp"
