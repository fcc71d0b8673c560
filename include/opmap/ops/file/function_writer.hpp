#pragma once

// Turns the written meaning of a custom op into a local function.

#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include "opmap/graph/node.hpp"
#include "opmap/ops/file/functions.hpp"

namespace opmap::detail::file {

/// Still with the name of the op, and without imports.
inline FileFunction as_function(const AnyNode& node, FileGraph body) {
  const std::string name(node.schema().name);
  FileFunction function{.domain = std::string(node.schema().domain), .name = name};
  function.metadata.push_back({std::string(real_op_key), name});
  for (FileValueInfo& input : body.inputs) function.inputs.push_back(std::move(input.name));
  for (FileValueInfo& output : body.outputs) function.outputs.push_back(std::move(output.name));
  // The body has their values built in. They are declared so that a call can carry them for those who know the op.
  for (const Field& field : fields_of(*Access::data(node).row, Access::data(node).op.get()))
    function.attribute_names.emplace_back(field.name);
  for (FileTensor& constant : body.initializers) {
    function.nodes.push_back({.op_type = "Constant", .outputs = {std::move(constant.name)}});
    function.nodes.back().attributes.push_back({.name = "value", .value = std::move(constant.tensor)});
  }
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
