#include "opmap/onnx/files_impl.hpp"
