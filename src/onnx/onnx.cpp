#include "opmap/onnx/onnx_impl.hpp"
