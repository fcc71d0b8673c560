#include "opmap/detail/ops/versions/versions_impl.hpp"
