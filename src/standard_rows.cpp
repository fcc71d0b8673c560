#include "opmap/ops/standard_rows_impl.hpp"
