#include "opmap/detail/onnx/test_case_impl.hpp"
