#include "opmap/rules/shipped/layer_fusions_impl.hpp"
