#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/core/caps.hpp"
#include "opmap/onnx/detail/attribute_reader.hpp"

namespace opmap::detail::wire {

/// Reads a ModelProto. Whatever field has no case here goes into its message's extras.
class ModelReader {
 public:
  ModelReader(TensorReader& tensors, const Caps& caps) : tensors_(tensors), caps_(caps) {}

  FileModel model(std::string_view message) {
    FileModel result;
    std::vector<std::string_view> main;
    std::string extras;
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case model_field::ir_version: result.ir_version = field.integer(); break;
        case model_field::graph: main.push_back(field.bytes()); break;
        case model_field::opset_import: result.opsets.push_back(opset(field.bytes())); break;
        case model_field::functions: result.functions.push_back(function(field.bytes())); break;
        case model_field::training_info:
          if (field.bytes().empty()) break;
          throw_unsupported("the model has training_info, which refers to values that a rewrite may rename or ",
                            "remove; export it for inference");
        default: extras += field.whole;
      }
    }
    if (main.empty()) throw_damaged("it has no graph");
    for (const std::string_view part : main) result.graph = graph(part, 0, std::move(result.graph));
    if (result.opsets.empty()) throw_invalid("the model has no opset_import; the file may be truncated");
    result.extras = to_extras(std::move(extras));
    result.data_files = tensors_.data_files();
    result.sparse_bytes = tensors_.sparse_bytes();
    return result;
  }

 private:
  static std::string_view domain(const Field& field) { return field.bytes() == "ai.onnx" ? "" : field.bytes(); }

  static std::size_t count_fields(std::string_view message, Number number) {
    std::size_t count = 0;
    for (Decoder field(message); field.next();) count += field.number == number ? 1 : 0;
    return count;
  }

  static FileOpset opset(std::string_view message) {
    FileOpset result;
    for (Decoder field(message); field.next();) {
      if (field.number == opset_field::domain) result.domain = domain(field);
      if (field.number == opset_field::version) result.version = field.integer();
    }
    return result;
  }

  static FileMetadata entry(std::string_view message) {
    const auto [key, value] = decode_entry(message);
    return {std::string(key), std::string(value)};
  }

  static FileAnnotation annotation(std::string_view message) {
    FileAnnotation result;
    for (Decoder field(message); field.next();) {
      if (field.number == annotation_field::tensor_name) result.value = field.bytes();
      if (field.number == annotation_field::parameters) result.parameters.push_back(entry(field.bytes()));
    }
    return result;
  }

  FileFunction function(std::string_view message) {
    FileFunction result;
    std::string extras;
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case function_field::name: result.name = field.bytes(); break;
        case function_field::domain: result.domain = domain(field); break;
        case function_field::overload: result.overload = field.bytes(); break;
        case function_field::input: result.inputs.emplace_back(field.bytes()); break;
        case function_field::output: result.outputs.emplace_back(field.bytes()); break;
        case function_field::attribute: result.attribute_names.emplace_back(field.bytes()); break;
        case function_field::attribute_proto:
          result.attribute_defaults.push_back(attribute(field.bytes(), nullptr, 0));
          break;
        case function_field::node: result.nodes.push_back(node(field.bytes(), 0)); break;
        case function_field::opset_import: result.opsets.push_back(opset(field.bytes())); break;
        case function_field::metadata_props: result.metadata.push_back(entry(field.bytes())); break;
        default: extras += field.whole;
      }
    }
    result.extras = to_extras(std::move(extras));
    return result;
  }

  /// Protobuf merges a message that occurs again into the earlier one, which is `result`.
  FileGraph graph(std::string_view message, int depth, FileGraph result = {}) {
    check_nesting(depth, caps_);
    std::string extras = result.extras ? *result.extras : std::string();
    if (result.nodes.empty()) result.nodes.reserve(count_fields(message, graph_field::node));
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case graph_field::name: result.name = field.bytes(); break;
        case graph_field::node: result.nodes.push_back(node(field.bytes(), depth)); break;
        case graph_field::initializer: result.initializers.push_back(tensors_.dense(field.bytes())); break;
        case graph_field::sparse_initializer: result.initializers.push_back(tensors_.sparse(field.bytes())); break;
        case graph_field::input: result.inputs.push_back(value_info(field.bytes())); break;
        case graph_field::output: result.outputs.push_back(value_info(field.bytes())); break;
        case graph_field::value_info: result.value_infos.push_back(value_info(field.bytes())); break;
        case graph_field::quantization_annotation: result.annotations.push_back(annotation(field.bytes())); break;
        default: extras += field.whole;
      }
    }
    result.extras = to_extras(std::move(extras));
    return result;
  }

  static FileValueInfo value_info(std::string_view message) {
    FileValueInfo result;
    std::optional<std::string_view> type;
    std::string extras;
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case value_info_field::name: result.name = field.bytes(); break;
        case value_info_field::type: field.store_once(type); break;
        default: extras += field.whole;
      }
    }
    try {
      if (type) result.type = decode_type(*type);
    } catch (const Error& error) {
      throw error.within("value " + quote(result.name));
    }
    result.encoded_type = to_extras(std::string(type.value_or("")));
    result.extras = to_extras(std::move(extras));
    return result;
  }

  FileNode node(std::string_view message, int depth) {
    FileNode result;
    std::vector<std::string_view> attributes;  // They need the op, which may come after them.
    std::string extras;
    for (Decoder field(message); field.next();) {
      switch (field.number) {
        case node_field::input: result.inputs.emplace_back(field.bytes()); break;
        case node_field::output: result.outputs.emplace_back(field.bytes()); break;
        case node_field::name: result.name = field.bytes(); break;
        case node_field::op_type: result.op_type = field.bytes(); break;
        case node_field::domain: result.domain = domain(field); break;
        case node_field::overload: result.overload = field.bytes(); break;
        case node_field::attribute: attributes.push_back(field.bytes()); break;
        default: extras += field.whole;
      }
    }
    result.attributes.reserve(attributes.size());
    for (const std::string_view encoded : attributes) result.attributes.push_back(attribute(encoded, &result, depth));
    result.extras = to_extras(std::move(extras));
    return result;
  }

  /// A function's defaults have no `owner`.
  FileAttribute attribute(std::string_view message, const FileNode* owner, int depth) {
    const bool of_constant = owner != nullptr && owner->domain.empty() && owner->op_type == "Constant";
    FileAttribute result;
    std::vector<std::string_view> graphs;
    try {
      result = AttributeReader(message).read(tensors_, of_constant, graphs);
    } catch (const Error& error) {
      throw error.within(owner != nullptr ? describe(*owner) : "a function's default");
    }
    for (const std::string_view subgraph : graphs) result.graphs.push_back(graph(subgraph, depth + 1));
    return result;
  }

  static std::string describe(const FileNode& owner) {
    const bool by_output = owner.name.empty() && !owner.outputs.empty();
    return cat(printable(owner.op_type), by_output ? " node that makes " : " node ",
               quote(by_output ? owner.outputs[0] : owner.name));
  }

  TensorReader& tensors_;
  const Caps& caps_;
};

}  // namespace opmap::detail::wire
