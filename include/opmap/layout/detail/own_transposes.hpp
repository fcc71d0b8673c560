#pragma once

// Cancels a model's own Transposes, such as those around each Conv of a channels-last model.

#include <algorithm>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/detail/choice.hpp"
#include "opmap/layout/detail/merging.hpp"
#include "opmap/rules/simplify/transposes.hpp"

namespace opmap::detail::layouts {

/// Those that a layout can describe.
inline std::vector<Node<ops::Transpose>> transposes_in(const Store& store) {
  std::vector<Node<ops::Transpose>> found;
  for (const NodeId id : store.node_ids()) {
    const auto transpose = AnyNode(store, id).as<ops::Transpose>();
    const auto perm = transpose ? rules::algebra::permutation_of(*transpose) : std::nullopt;
    if (perm && perm->size() <= 7 && !std::is_sorted(perm->begin(), perm->end())) found.push_back(*transpose);
  }
  return found;
}

/// Takes the permutation for a layout, and its Transposes and their inverses for the conversions.
inline bool cancel_permutation(Site& site, const Ints& perm) {
  Layout layout;
  for (const std::int64_t axis : perm) layout.axes.push_back(static_cast<std::uint8_t>(axis));
  const Ints inverse = inverse_of(perm);
  Values permuted;
  for (const Node<ops::Transpose>& transpose : transposes_in(site.store)) {
    if (transpose->perm == perm)
      permuted.push_back(transpose.output());
    else if (transpose->perm == inverse)
      permuted.push_back(transpose.input(0));
  }
  if (!LayoutChoice(site, layout, Goal::fewer_nodes).run(permuted)) return false;
  ConversionMerger(site).run();
  return true;
}

/// True if a node has moved. Simplification must then merge the Transposes that Reshapes and dense layers absorb.
inline bool cancel_transposes(Store& graph, const Device& device) {
  bool has_moved = false;
  for_each_device_store(graph, device, [&](Store& store) {
    std::vector<Ints> perms;
    for (const Node<ops::Transpose>& transpose : transposes_in(store)) {
      const Ints& perm = transpose->perm.value();
      if (!is_in(perms, perm) && !is_in(perms, inverse_of(perm))) perms.push_back(perm);
    }
    Site site(store, device);
    for (const Ints& perm : perms) has_moved = cancel_permutation(site, perm) || has_moved;
  });
  if (has_moved) remove_dead_code(graph);
  return has_moved;
}

}  // namespace opmap::detail::layouts
