#pragma once

// A model as an ONNX file spells it: values by name, ops at their own versions. It needs no protobuf.

#include <cstdint>
#include <string>
#include <vector>

#include "opmap/graph/detail/store_data.hpp"

namespace opmap::detail {

struct FileValueInfo {
  std::string name{};
  Type type{};            ///< Every size without a usable name or value is unnamed_dim(1), until it is imported.
  Extras encoded_type{};  ///< The file's TypeProto. If set, it is written in place of `type`.
  Extras extras{};
};

/// An initializer. Sparse ones are made dense on reading.
struct FileTensor {
  std::string name{};
  Tensor tensor{};
  Extras extras{};
};

struct FileMetadata {
  std::string key{};
  std::string value{};
};

/// A quantization annotation.
struct FileAnnotation {
  std::string value{};
  std::vector<FileMetadata> parameters{};  ///< For keys such as SCALE_TENSOR, the names of initializers.
};

/// Nodes hold graphs. They are nested so that their default initializers see a complete FileGraph.
struct FileGraph {
  struct Attribute {
    enum class Form : std::uint8_t { value, graph, graphs, reference };

    std::string name{};
    Form form = Form::value;
    AttributeValue value{};  ///< For a reference, an EncodedAttribute that holds its declared type.
    std::vector<FileGraph> graphs{};
    std::string reference{};  ///< In a function: the attribute of the call that gives the value.
  };

  struct Node {
    std::string name{};
    std::string domain{};  ///< ONNX's own is always empty, never "ai.onnx".
    std::string op_type{};
    std::string overload{};
    Strings inputs{};  ///< An empty name is a gap.
    Strings outputs{};
    std::vector<Attribute> attributes{};
    Extras extras{};
  };

  std::string name{};
  std::vector<Node> nodes{};
  std::vector<FileTensor> initializers{};
  std::vector<FileValueInfo> inputs{};
  std::vector<FileValueInfo> outputs{};
  std::vector<FileValueInfo> value_infos{};
  Extras extras{};
  std::vector<FileAnnotation> annotations{};
};

using FileAttribute = FileGraph::Attribute;
using FileNode = FileGraph::Node;

struct FileOpset {
  std::string domain{};
  std::int64_t version = 0;
};

struct FileFunction {
  std::string domain{};
  std::string name{};
  std::string overload{};
  Strings inputs{};
  Strings outputs{};
  Strings attribute_names{};  ///< Those without a default.
  std::vector<FileAttribute> attribute_defaults{};
  std::vector<FileNode> nodes{};
  std::vector<FileOpset> opsets{};
  std::vector<FileMetadata> metadata{};
  Extras extras{};
};

struct FileModel {
  std::int64_t ir_version = 0;
  std::vector<FileOpset> opsets{};
  FileGraph graph{};
  std::vector<FileFunction> functions{};
  Extras extras{};
  Strings data_files{};          ///< The paths of the external data that it was read with.
  std::string path{};            ///< Of the file that it was read from.
  std::size_t sparse_bytes = 0;  ///< Of its sparse tensors, now that they are dense.
};

}  // namespace opmap::detail
