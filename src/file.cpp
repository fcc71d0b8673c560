#include "opmap/detail/ops/file/bind_impl.hpp"
#include "opmap/detail/ops/file/export_impl.hpp"
#include "opmap/detail/ops/file/import_impl.hpp"
