#include "opmap/detail/describe/op_descriptions_impl.hpp"
