#include "opmap/describe/profile_impl.hpp"
