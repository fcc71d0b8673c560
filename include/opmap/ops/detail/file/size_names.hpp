#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/functions.hpp"

namespace opmap::detail::file {

/// Names the sizes of the main graph's inner values. ONNX Runtime lets values with equal names share a buffer, so two
/// sizes get one name only if they are equal in every run.
class SizeNames {
 public:
  /// `graph` is `store` as it is written.
  SizeNames(const Store& store, const FileGraph& graph) {
    Axes inputs, outputs;
    for (std::size_t k = 0; k < graph.inputs.size(); ++k)
      add_axes(inputs, graph.inputs[k].type, store.value(store.inputs()[k]).type);
    for (std::size_t k = 0; k < graph.outputs.size(); ++k)
      add_axes(outputs, graph.outputs[k].type, store.value(store.output(k)).type);
    adopt(inputs);
    adopt(outputs);
    reserve_terminals(graph);
    for_each_node(graph.nodes, [&](const FileNode& node) {
      for (const FileAttribute& attribute : node.attributes) {
        for (const FileGraph& body : attribute.graphs) reserve_terminals(body);
      }
    });
  }

  /// A constant, or a symbol with the name to write.
  Dim operator()(const Dim& size) {
    if (size.is_constant()) return size;
    if (size.is_unknown()) return unnamed_dim(1);
    for (const auto& [known, name] : recent_) {
      if (known == size) return name;
    }
    if (recent_.size() == most_recent) recent_.clear();
    const std::string text = to_string(size);
    const Dim* name = find(size, text);
    if (name == nullptr) name = &by_text_[text].emplace_back(size, Dim::symbol(new_name(size, text))).second;
    return recent_.emplace_back(size, *name).second;
  }

  /// A symbol whose name no other size will get.
  Dim unique() { return Dim::symbol(numbered_name()); }

 private:
  using Axes = std::map<std::string, std::vector<Dim>>;  ///< The sizes that bear each name.
  using Named = std::vector<std::pair<Dim, Dim>>;

  static constexpr std::size_t most_recent = 16, longest_name = 64;

  static void add_axes(Axes& axes, const Type& written, const Type& actual) {
    if (!written.shape || !actual.shape || written.shape->size() != actual.shape->size()) return;
    for (std::size_t k = 0; k < written.shape->size(); ++k) {
      if (const auto name = (*written.shape)[k].symbol_name()) axes[*name].push_back((*actual.shape)[k]);
    }
  }

  /// A name of the interface serves inside only if it stands for one size.
  void adopt(const Axes& axes) {
    for (const auto& [name, sizes] : axes) {
      if (taken_.insert(name).second && all_equal(sizes, sizes[0]))
        by_text_[to_string(sizes[0])].emplace_back(sizes[0], Dim::symbol(name));
    }
  }

  void reserve_terminals(const FileGraph& graph) {
    for (const auto* side : {&graph.inputs, &graph.outputs}) {
      for (const FileValueInfo& info : *side) {
        for (const Dim& dim : info.type.shape.value_or(Shape())) taken_.insert(dim.symbol_name().value_or(""));
      }
    }
  }

  /// The text alone does not tell a+b from a size that is named so.
  const Dim* find(const Dim& size, const std::string& text) {
    for (const auto& [known, name] : by_text_[text]) {
      if (known == size) return &name;
    }
    return nullptr;
  }

  std::string new_name(const Dim& size, const std::string& text) {
    std::string name = size.symbol_name() == text ? text + "#1" : text;
    if (newest_unnamed(size) == 0 && name.size() <= longest_name && taken_.insert(name).second) return name;
    return numbered_name();
  }

  std::string numbered_name() {
    std::string name;
    do {
      name = cat("size_", ++numbered_);
    } while (!taken_.insert(name).second);
    return name;
  }

  std::set<std::string> taken_;
  std::unordered_map<std::string, Named> by_text_;
  Named recent_;  ///< Comparing with these few is much quicker than spelling a size.
  std::size_t numbered_ = 0;
};

}  // namespace opmap::detail::file
