#include "opmap/detail/describe/profile_impl.hpp"
