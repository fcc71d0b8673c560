#include "opmap/ops/versions/versions_impl.hpp"
