#pragma once

// Loading and saving ONNX files. Unlike the rest of opmap, this needs onnx and protobuf.

#include <filesystem>
#include <optional>
#include <string>

#include "opmap/detail/core/config.hpp"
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

/// The weights stay in the mapped files, which may be replaced or removed, but not written to, while they are in use.
OPMAP_GATE Graph<> load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Replaces `path` at once, or throws and leaves a whole model there. `path` may be where the graph came from.
OPMAP_GATE void save(const Graph<>& graph, const std::filesystem::path& path, const SaveOptions& options = {});

/// Reads a TensorProto file, such as input_0.pb.
OPMAP_GATE NamedTensor load_tensor(const std::filesystem::path& path);

OPMAP_GATE void save_tensor(const NamedTensor& named, const std::filesystem::path& path);

}  // namespace opmap::onnx

#ifndef OPMAP_COMPILED
#include "opmap/detail/onnx/onnx_impl.hpp"
#endif
