#pragma once

// This turns a custom op's reference decomposition, once written, into a local function.

#include <bit>
#include <string>
#include <utility>
#include <variant>

#include "opmap/graph/node.hpp"
#include "opmap/ops/detail/file/functions.hpp"

namespace opmap::detail::file {

/// Before opset 9 a Constant holds only floats, so integers are cast from those where that is exact.
inline void add_constant_node(FileFunction& function, FileTensor constant, int opset) {
  const Tensor& tensor = constant.tensor;
  const bool needs_cast = opset >= 6 && opset < 9 && is_integer(tensor.dtype()) &&
                          Tensor::of(tensor.dtype(), tensor.shape(), tensor.to_vector()) == tensor;
  const std::string name = needs_cast ? constant.name + "_as_double" : constant.name;
  function.nodes.push_back({.op_type = "Constant", .outputs = {name}});
  function.nodes.back().attributes.push_back(
      {.name = "value", .value = needs_cast ? Tensor::of(f64, tensor.shape(), tensor.to_vector()) : tensor});
  if (!needs_cast) return;
  function.nodes.push_back({.op_type = "Cast", .inputs = {name}, .outputs = {std::move(constant.name)}});
  function.nodes.back().attributes.push_back({.name = "to", .value = static_cast<std::int64_t>(tensor.dtype())});
}

/// Still with the name of the op, and without imports.
inline FileFunction as_function(const AnyNode& node, FileGraph body, int opset) {
  const std::string name(node.schema().name);
  FileFunction function{.domain = std::string(node.schema().domain), .name = name};
  function.metadata.push_back({std::string(real_op_key), name});
  for (FileValueInfo& input : body.inputs) function.inputs.push_back(std::move(input.name));
  for (FileValueInfo& output : body.outputs) function.outputs.push_back(std::move(output.name));
  // The body has their values built in. They are declared so that a call can carry them for those who know the op.
  // ONNX's reference evaluator rejects a call that leaves one out.
  for (Attribute& attribute : node.attributes()) function.attribute_names.push_back(std::move(attribute.name));
  for (FileTensor& constant : body.initializers) add_constant_node(function, std::move(constant), opset);
  for (FileNode& inner : body.nodes) function.nodes.push_back(std::move(inner));
  return function;
}

/// Text that is equal only for functions that are.
class Fingerprint {
 public:
  explicit Fingerprint(const FileFunction& function) {
    add(function.domain, function.name, function.inputs, function.outputs, function.attribute_names, function.nodes);
  }

  std::string text;

 private:
  template <class First, class Second, class... Rest>
  void add(const First& first, const Second& second, const Rest&... rest) {
    add(first);
    add(second, rest...);
  }

  template <class T>
  void add(const std::vector<T>& list) {
    add(static_cast<std::int64_t>(list.size()));
    for (const T& element : list) add(element);
  }

  void add(std::int64_t number) { text += cat(number, ' '); }
  void add(float number) { add(std::int64_t{std::bit_cast<std::int32_t>(number)}); }
  void add(const std::string& part) { text += cat(part.size(), ':', part); }
  void add(const EncodedAttribute& attribute) { add(attribute.bytes); }

  void add(const Tensor& tensor) {
    add(cat(tensor.dtype(), tensor.shape()));
    for (const std::string& element : tensor.strings()) add(element);
    if (!tensor.bytes().empty())
      text.append(reinterpret_cast<const char*>(tensor.bytes().data()), tensor.bytes().size());
  }

  void add(const FileTensor& constant) { add(constant.name, constant.tensor); }
  void add(const FileValueInfo& info) { add(info.name, to_string(info.type)); }
  void add(const FileGraph& graph) { add(graph.inputs, graph.outputs, graph.initializers, graph.nodes); }
  void add(const FileNode& node) { add(node.domain, node.op_type, node.inputs, node.outputs, node.attributes); }

  void add(const FileAttribute& attribute) {
    add(attribute.name, static_cast<std::int64_t>(attribute.value.index()), attribute.graphs);
    std::visit([this](const auto& value) { this->add(value); }, attribute.value);
  }
};

}  // namespace opmap::detail::file
