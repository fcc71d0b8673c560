#pragma once

#include <optional>
#include <string>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap::onnx {

struct LoadOptions {
  Caps caps{};
};

struct SaveOptions {
  std::optional<int> opset{};  ///< By default, the model's own.
  /// Whether the weights go to PATH.data, or to PATH.1.data and so on if that may belong to another model.
  /// By default they do if the source had external data or if they must.
  std::optional<bool> external_data{};
};

struct NamedTensor {
  std::string name{};
  Tensor tensor{};
};

}  // namespace opmap::onnx
