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

/// From a serialized ModelProto, whose external data must be in the options. The graph keeps the bytes, in which its
/// weights stay.
OPMAP_COMPILED_ONCE Graph<> from_bytes(std::string bytes, const LoadOptions& options = {});

/// Without a copy. The bytes must not change while a graph holds their `owner`, which may be null if they outlive all.
OPMAP_COMPILED_ONCE Graph<> from_bytes(std::string_view bytes, const std::shared_ptr<const void>& owner,
                                       const LoadOptions& options);

/// A serialized ModelProto that holds all weights, and so at most 2 GB. `opset` is as in SaveOptions.
OPMAP_COMPILED_ONCE std::string to_bytes(const Graph<>& graph, std::optional<int> opset = {});

/// Reads a TensorProto file, such as input_0.pb.
OPMAP_COMPILED_ONCE NamedTensor load_tensor(const std::filesystem::path& path);

OPMAP_COMPILED_ONCE void save_tensor(const NamedTensor& named, const std::filesystem::path& path);

}  // namespace opmap::onnx

#ifndef OPMAP_COMPILED
#include "opmap/onnx/detail/onnx_impl.hpp"
#endif
