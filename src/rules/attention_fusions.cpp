#include "opmap/rules/shipped/attention_fusions_impl.hpp"
