#include "opmap/detail/eval/kernels/groups/flow_impl.hpp"
