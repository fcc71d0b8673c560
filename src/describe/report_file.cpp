#include "opmap/detail/describe/report_file_impl.hpp"
