#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap::onnx {

/// The bytes must not change while a graph holds their `owner`, which may be null if they outlive all graphs.
struct BytesInMemory {
  std::string_view bytes{};
  std::shared_ptr<const void> owner{};
};

using FilesInMemory = std::map<std::string, BytesInMemory, std::less<>>;

struct LoadOptions {
  Caps caps{};
  FilesInMemory data_files{};  ///< By the location that external data names. Each stands in for that file.
  bool copies_file = false;    ///< Then the model's file may be written to afterwards. Its data files stay mapped.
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
