#include "opmap/ops/file/bind_impl.hpp"
#include "opmap/ops/file/export_impl.hpp"
#include "opmap/ops/file/import_impl.hpp"
