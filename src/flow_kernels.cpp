#include "opmap/eval/kernels/groups/flow_impl.hpp"
