#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "opmap/core/detail/dim_polynomial.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/functions.hpp"

namespace opmap::detail::file {

/// Names the sizes of the main graph's inner values. One that is an input's size has that name, and any other gets a
/// new one at each value. Where names are equal, ONNX Runtime shares buffers and makes skip normalizations, and both
/// are slower. Where there is no name, it infers one, which is wrong if two inputs' sizes only share theirs.
class SizeNames {
 public:
  /// `graph` is `store` as it is written.
  SizeNames(const Store& store, const FileGraph& graph) {
    Axes inputs;
    for (std::size_t k = 0; k < graph.inputs.size(); ++k)
      add_axes(inputs, graph.inputs[k].type, store.value(store.inputs()[k]).type);
    for (const auto& [name, sizes] : inputs) {
      if (all_equal(sizes, sizes[0])) of_inputs_.emplace(sizes[0], Dim::symbol(name));
    }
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
    if (const auto known = of_inputs_.find(size); known != of_inputs_.end()) return known->second;
    const auto [stem, is_new] = stems_.try_emplace(size);
    if (is_new) stem->second = stem_for(size);
    while (true) {
      std::string name = cat(stem->second, '@', ++count_);
      if (!taken_.contains(name)) return Dim::symbol(std::move(name));
    }
  }

 private:
  using Axes = std::map<std::string, std::vector<Dim>>;  ///< The sizes that bear each name.

  static void add_axes(Axes& axes, const Type& written, const Type& actual) {
    if (!written.shape || !actual.shape || written.shape->size() != actual.shape->size()) return;
    for (std::size_t k = 0; k < written.shape->size(); ++k) {
      if (const auto name = (*written.shape)[k].symbol_name()) axes[*name].push_back((*actual.shape)[k]);
    }
  }

  /// Its formula, if that tells a reader anything.
  static std::string stem_for(const Dim& size) {
    constexpr std::size_t longest = 64;
    const std::string formula = to_string(size);
    return newest_unnamed(size) == 0 && formula.size() <= longest ? formula : "size";
  }

  void reserve_terminals(const FileGraph& graph) {
    for (const auto* side : {&graph.inputs, &graph.outputs}) {
      for (const FileValueInfo& info : *side) {
        for (const Dim& dim : info.type.shape.value_or(Shape())) taken_.insert(dim.symbol_name().value_or(""));
      }
    }
  }

  std::unordered_map<Dim, Dim, dim_algebra::Hash> of_inputs_;
  std::unordered_map<Dim, std::string, dim_algebra::Hash> stems_;
  std::set<std::string> taken_;
  std::size_t count_ = 0;
};

}  // namespace opmap::detail::file
