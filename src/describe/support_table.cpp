#include "opmap/detail/describe/support_table_impl.hpp"
