#include "opmap/detail/ops/standard_rows_impl.hpp"
