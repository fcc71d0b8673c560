#include "opmap/detail/onnx/files_impl.hpp"
