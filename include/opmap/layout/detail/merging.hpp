#pragma once

// Cancels the conversions that follow each other, and lets one serve all who need it.

#include <functional>
#include <map>
#include <string>
#include <utility>

#include "opmap/graph/shape_guards.hpp"
#include "opmap/layout/detail/site.hpp"

namespace opmap::detail::layouts {

class ConversionMerger {
 public:
  explicit ConversionMerger(Site& site) : site_(site), store_(site.store) {}

  void run() {
    for (NodeId id = store_.node(boundary).next; id != boundary;) {
      const NodeId next = store_.node(id).next;
      const NodeId first_new = store_.node_limit();
      // What takes a conversion's place is at most one node, which may be a duplicate in turn.
      const bool is_new = visit(AnyNode(store_, id)) && store_.node_limit() > first_new;
      id = is_new && !store_.node(first_new).erased ? first_new : next;
    }
  }

 private:
  using Key = std::pair<ValueId, std::string>;

  /// The model's own Transposes are left to simplification, unless they meet one of ours.
  [[nodiscard]] bool is_ours(const AnyNode& node) const {
    const RecordId origin = Access::data(node).origin;
    return origin != no_record && store_.context().history[origin].step >= Step::mapped;
  }

  bool replace(const AnyNode& node, const std::function<Value(Builder<AnyOp>&)>& rule) {
    return !site_.replace(node.id(), "MergeConversions", [&](BuilderBase& base) -> Replacement {
      Builder<AnyOp> b(base);
      return rule(b);
    });
  }

  bool replace(const AnyNode& node, Value value) {
    return replace(node, [&](Builder<AnyOp>&) { return value; });
  }

  bool visit(const AnyNode& node) {
    if (const auto transpose = node.as<ops::Transpose>(); transpose && (*transpose)->perm)
      return merge(*transpose) || share(node, cat(*(*transpose)->perm));
    if (const auto pack = node.as<layout::Pack>()) return cancel(*pack) || share(node, (*pack)->format);
    if (const auto unpack = node.as<layout::Unpack>())
      return cancel(*unpack) || share(node, cat((*unpack)->format, (*unpack)->sizes));
    const auto clear = node.as<layout::ClearPadding>();
    return clear && share(node, cat((*clear)->sizes, (*clear)->format));
  }

  bool merge(Node<ops::Transpose> outer) {
    const auto inner = outer.input(0).produced_by<ops::Transpose>();
    if (!inner || !(*inner)->perm || (!is_ours(outer) && !is_ours(*inner))) return false;
    Ints perm = *outer->perm;
    for (std::int64_t& axis : perm) {
      if (axis < 0 || axis >= std::ssize(*(*inner)->perm)) return false;
      axis = (*(*inner)->perm)[static_cast<std::size_t>(axis)];
    }
    return replace(outer, [&](Builder<AnyOp>& b) { return permute(b, inner->input(0), perm); });
  }

  bool cancel(Node<layout::Unpack> unpack) {
    const auto pack = unpack.input(0).produced_by<layout::Pack>();
    return pack && (*pack)->format == unpack->format && same_shape(pack->input(0), unpack.output()) &&
           replace(unpack, pack->input(0));
  }

  bool cancel(Node<layout::Pack> pack) {
    const auto unpack = pack.input(0).produced_by<layout::Unpack>();
    if (!unpack || (*unpack)->format != pack->format) return false;
    const Format format = parse_format(pack->format);
    const Value stored = unpack->input(0);
    const auto cleared = stored.produced_by<layout::ClearPadding>();
    const bool is_cleared = cleared && (*cleared)->format == pack->format && (*cleared)->sizes == (*unpack)->sizes;
    if (is_cleared || !format.has_padding((*unpack)->sizes) || Site::is_zero(site_.padding_of(stored, format)))
      return replace(pack, stored);
    return replace(pack,
                   [&](Builder<AnyOp>& b) { return b(layout::ClearPadding{pack->format, (*unpack)->sizes}, stored); });
  }

  /// An earlier one may have died since, when its last user was merged.
  bool share(const AnyNode& node, std::string conversion) {
    const auto entry = seen_.try_emplace({node.input(0).id(), std::move(conversion)}, node.id()).first;
    if (store_.node(entry->second).erased) entry->second = node.id();
    const AnyNode earlier(store_, entry->second);
    return earlier != node && (is_ours(node) || is_ours(earlier)) && replace(node, earlier.output());
  }

  Site& site_;
  Store& store_;
  std::map<Key, NodeId> seen_;
};

}  // namespace opmap::detail::layouts
