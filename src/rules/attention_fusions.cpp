#include "opmap/detail/rules/shipped/attention_fusions_impl.hpp"
