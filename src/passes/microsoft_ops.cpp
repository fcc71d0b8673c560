#include "opmap/detail/targets/onnx_runtime/meanings/attention_impl.hpp"
#include "opmap/detail/targets/onnx_runtime/meanings/layers_impl.hpp"
#include "opmap/detail/targets/onnx_runtime/meanings/quantized_impl.hpp"
