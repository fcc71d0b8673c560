#pragma once

// Loading and saving ONNX files. Unlike the rest of opmap, this needs onnx and protobuf.

#include <filesystem>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/onnx/options.hpp"

namespace opmap::onnx {

/// The weights stay in the mapped files, which may be replaced or removed, but not written to, while they are in use.
OPMAP_COMPILED_ONCE Graph<> load(const std::filesystem::path& path, const LoadOptions& options = {});

/// Replaces `path` at once, or throws and leaves a whole model there. `path` may be where the graph came from.
OPMAP_COMPILED_ONCE void save(const Graph<>& graph, const std::filesystem::path& path, const SaveOptions& options = {});

/// Reads a TensorProto file, such as input_0.pb.
OPMAP_COMPILED_ONCE NamedTensor load_tensor(const std::filesystem::path& path);

OPMAP_COMPILED_ONCE void save_tensor(const NamedTensor& named, const std::filesystem::path& path);

}  // namespace opmap::onnx

#ifndef OPMAP_COMPILED
#include "opmap/onnx/detail/onnx_impl.hpp"
#endif
