#include "opmap/detail/onnx/onnx_impl.hpp"
