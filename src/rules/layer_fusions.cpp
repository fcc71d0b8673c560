#include "opmap/detail/rules/shipped/layer_fusions_impl.hpp"
