#pragma once

// Between a graph and ONNX's own ModelProto, whose header takes long to compile.

#include <optional>
#include <string>
#include <utility>

#include <onnx/onnx_pb.h>

#include "opmap/onnx.hpp"

namespace opmap::onnx {

/// The graph has its own copy of the weights. External data must be in the options.
inline Graph<> from_proto(const ::ONNX_NAMESPACE::ModelProto& model, const LoadOptions& options = {}) {
  std::string bytes;
  if (!model.SerializeToString(&bytes)) throw_unsupported("the model is over 2 GB, so it must be loaded from a file");
  return from_bytes(std::move(bytes), options);
}

inline ::ONNX_NAMESPACE::ModelProto to_proto(const Graph<>& graph, std::optional<int> opset = {}) {
  ::ONNX_NAMESPACE::ModelProto model;
  if (!model.ParseFromString(to_bytes(graph, opset)))
    throw_unsupported("its subgraphs are nested too deeply for protobuf");
  return model;
}

}  // namespace opmap::onnx
