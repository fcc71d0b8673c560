#include "opmap/detail/verify/extract_impl.hpp"
#include "opmap/detail/verify/plausible_inputs_impl.hpp"
#include "opmap/detail/verify/verify_impl.hpp"
