#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/ops/detail/versions/op_version.hpp"

namespace opmap::detail {

/// The name of the body of the Scan that `Draft::runs_per_batch` asks for.
inline constexpr std::string_view batch_graph_name = "opmap.batch";

/// A standard node on its way from one version of its op to another. Adapters edit it; where they cannot, they throw
/// an Error of kind `unsupported`.
struct Draft {
  /// A value of the graph, a constant that an adapter made, or a gap.
  struct Input {
    Value value{};
    Tensor made{};

    explicit operator bool() const { return value || made; }
  };

  struct Output {
    bool present = true;
    bool read = true;
    Value value{};  ///< Only on the way down.
  };

  const OpVersion* version = nullptr;
  Attributes attributes{};
  std::vector<Input> inputs{};
  std::vector<Output> outputs{};
  const OpDescriptor* legacy =
      nullptr;                      ///< Set on the way up by an adapter that finds no newer form. That ends the way.
  bool runs_per_batch = false;      ///< Set on the way up: a Scan over the first axis of everything goes around it.
  std::optional<AnyNode> holder{};  ///< On the way down: the node whose subgraphs it has.

  [[nodiscard]] bool has(std::string_view name) const { return find_attribute(attributes, name) != nullptr; }

  /// The attribute must be there, with this type.
  template <class T = std::int64_t>
  [[nodiscard]] T& get(std::string_view name) {
    for (Attribute& attribute : attributes) {
      if (T* value = attribute.name == name ? std::get_if<T>(&attribute.value) : nullptr) return *value;
    }
    throw_invalid("the attribute ", quote(name), " is missing");
  }

  /// Removes an attribute, and returns what it was.
  template <class T = std::int64_t>
  std::optional<T> take(std::string_view name) {
    if (!has(name)) return std::nullopt;
    T value = std::move(get<T>(name));
    drop(name);
    return value;
  }

  void drop(std::string_view name) {
    drop_if(attributes, [&](const Attribute& attribute) { return attribute.name == name; });
  }

  void set(std::string_view name, AttributeValue value) {
    drop(name);
    attributes.push_back({std::string(name), std::move(value)});
  }

  [[nodiscard]] bool has_input(std::size_t index) const { return index < inputs.size() && inputs[index]; }

  /// Absent unless the input is there and is a constant.
  [[nodiscard]] Tensor constant(std::size_t index) const {
    if (!has_input(index)) return {};
    return inputs[index].value.is_constant() ? inputs[index].value.constant() : inputs[index].made;
  }

  [[nodiscard]] Type type(std::size_t index) const {
    if (!has_input(index)) return {};
    return inputs[index].value ? inputs[index].value.type() : Type(inputs[index].made);
  }

  [[nodiscard]] Shape shape(std::size_t index) const {
    std::optional<Shape> dims = type(index).shape;
    if (!dims) throw_unsupported("the rank of input ", index, " is unknown");
    return std::move(*dims);
  }

  [[nodiscard]] std::int64_t rank(std::size_t index) const { return static_cast<std::int64_t>(shape(index).size()); }
  [[nodiscard]] bool has_rank(std::size_t index) const { return type(index).shape.has_value(); }

  void set_input(std::size_t index, Input input) {
    if (inputs.size() <= index) inputs.resize(index + 1);
    inputs[index] = std::move(input);
  }
  void set_input(std::size_t index, Tensor tensor) { set_input(index, Input{.made = std::move(tensor)}); }

  void drop_input(std::size_t index) {
    if (index < inputs.size()) inputs[index] = {};
  }

  /// Removes an input that is to become an attribute. Absent for a gap.
  Tensor take_constant(std::size_t index, std::string_view what) {
    Tensor tensor = constant(index);
    if (has_input(index) && !tensor) throw_unsupported("its input '", what, "' is not a constant");
    drop_input(index);
    return tensor;
  }
};

/// The draft of a node as it stands, still without a version.
inline Draft draft_of(const AnyNode& node) {
  Draft draft{.attributes = node.attributes(), .holder = node};
  draft.inputs.reserve(node.input_count());
  for (std::size_t k = 0; k < node.input_count(); ++k) draft.inputs.emplace_back().value = node.input(k);
  for (std::size_t k = 0; k < node.output_count(); ++k) {
    const Value output = node.output(k);
    draft.outputs.push_back({static_cast<bool>(output), output && output.use_count() > 0, output});
  }
  return draft;
}

}  // namespace opmap::detail
