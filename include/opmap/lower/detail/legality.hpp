#pragma once

#include <optional>
#include <span>
#include <string>
#include <utility>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/check_limits.hpp"
#include "opmap/lower/detail/target_table.hpp"
#include "opmap/lower/integer_nodes.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "opmap/ops/quirks.hpp"

namespace opmap::detail {

inline constexpr std::string_view quantize_table = "QuantizeTable";

/// The limit, with f32 allowed wherever `narrow` is.
inline Limit with_f32_for(DType narrow, Limit limit) {
  if (limit.dtypes.contains(narrow)) limit.dtypes = limit.dtypes | DTypeSet{f32};
  const auto rows = std::exchange(limit.rows, {});
  for (const Limit::Row& row : rows) {
    Limit::Row wide;
    for (const DType dtype : row) wide.push_back(dtype == narrow ? f32 : dtype);
    limit.rows.push_back(wide);
  }
  return limit;
}

/// The limit, with i64 allowed wherever i32 is.
inline Limit with_i64_for_i32(Limit limit) {
  limit.takes_i64_for_i32 = true;
  if (!limit.dtypes.contains(i32)) return limit;
  if (limit.kind == Limit::Kind::attribute) limit.allow(i64);
  limit.dtypes = limit.dtypes | DTypeSet{i64};
  return limit;
}

/// Whether the opset, if it is not 0, has no form of this op at all.
inline bool is_newer_than(OpId op, int opset) {
  const bool had_another_name = op == op_id<ops::Resize> || op == op_id<ops::ScatterElements>;
  if (opset == 0 || op >= ops::count || had_another_name) return false;
  const auto& versions = standard_descriptor(op).schema->versions;
  return !versions.empty() && versions[0] > opset;
}

/// Whether a target takes a node as it is, and at what cost. Subgraphs are not looked into.
class Legality {
 public:
  /// `opset` 0 sets no limit.
  Legality(const TargetTable& target, int opset, int old_opset)
      : target_(target), opset_(opset), old_opset_(old_opset) {}

  /// Until `end_narrowing`, a node in f32 is legal if it would be in this dtype, and so is a Cast between the two.
  void expect_narrowing(DType narrow) {
    narrow_ = narrow;
    suggests_narrowing_ = narrow == f32;
  }
  void end_narrowing() { narrow_ = f32; }

  /// While they are expected, every Conv and MatMul in f32 is legal.
  void expect_integer_layers(bool expected) { expects_integer_layers_ = expected; }

  /// What may still be i64 although the target wants i32. Casts between the two are legal until it is `none`.
  enum class WideIndices : std::uint8_t { none, before_mappings, anywhere };
  void allow(WideIndices wide) { wide_indices_ = wide; }

  [[nodiscard]] int opset() const { return opset_; }

  [[nodiscard]] std::optional<Violation> violation(const AnyNode& node) const {
    if (will_not_last(node)) return std::nullopt;
    if (target_.quantization && node.step() == Step::quantized && node.made_by() != quantize_table)
      return std::nullopt;  // it was legal in f32
    if (wide_indices_ != WideIndices::none && casts_between(node, {i32, i64})) return std::nullopt;
    if (const OpaqueOp* unknown = node.opaque()) {
      if (!target_.keeps_unknown_ops && !is_plugin(node))
        return Violation{Violation::Cause::op, unknown->why.empty() ? "the op is unknown" : unknown->why};
    } else {
      const OpEntry* entry = find_entry(node);
      // Of the ops that no table lists, only the loader's own old forms are standard.
      if (entry != nullptr ? !entry->is_supported : !target_.keeps_unknown_ops || !is_legacy(node))
        return Violation{Violation::Cause::op, "it is not in the target's op set"};
      if (auto found = violation_of_limits(node, entry, narrow_)) return with_hint(std::move(*found), node, entry);
      if (has_tf_half_pixel_mode(node) && opset_ != 11 && opset_ != 12 && !lists_word(*entry, "tf_half_pixel_for_nn"))
        return Violation{Violation::Cause::other, "only opsets 11 and 12 have tf_half_pixel_for_nn"};
    }
    auto reason = opset_ > 0 ? why_inexpressible(node, opset_) : std::nullopt;
    return reason ? std::optional(Violation{Violation::Cause::opset, std::move(*reason)}) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_illegal(const AnyNode& node) const {
    const auto found = violation(node);
    return found ? std::optional(found->text()) : std::nullopt;
  }

  /// The limits of an op that the target does not have say which of its nodes the Mapping takes.
  [[nodiscard]] std::optional<Violation> violation_of_mapping(const AnyNode& node) const {
    const OpEntry* entry = find_entry(node);
    if (entry == nullptr || entry->is_supported || entry->limits.empty()) return std::nullopt;
    auto found = violation_of_limits(node, entry, narrow_);
    return found ? std::optional(with_hint(std::move(*found), node, entry)) : std::nullopt;
  }

  [[nodiscard]] std::optional<std::string> why_kept_on_host(const AnyNode& node) const {
    return target_.on_host && target_.on_host(node) ? std::optional("it is to run on the host") : std::nullopt;
  }

  [[nodiscard]] bool is_plugin(const AnyNode& node) const {
    if (node.opaque() != nullptr) return count_of(target_.unknown_plugins, node.op_name()) > 0;
    const OpEntry* entry = find_entry(node);
    return entry != nullptr && entry->is_plugin;
  }

  [[nodiscard]] double cost(const AnyNode& node) const {
    const OpEntry* entry = find_entry(node);
    if (entry == nullptr) return 1;
    return entry->cost.by_dtype.empty() ? entry->cost.usual : entry->cost.at(main_dtype(node));
  }

  [[nodiscard]] const OpEntry* find_entry(const AnyNode& node) const {
    const auto found = target_.ops.find(Access::data(node).descriptor->id);
    return found != target_.ops.end() ? &found->second : nullptr;
  }

  /// Whether a rule made it.
  static bool is_new(const AnyNode& node) { return node.step() > Step::inlined; }

  /// An engine that cannot compute an optional output does not expect it to be named either.
  void drop_forbidden_outputs(Store& store, NodeId id) const {
    const AnyNode node(store, id);
    const OpEntry* entry = find_entry(node);
    if (entry == nullptr) return;
    std::vector<ValueId>& outputs = store.node(id).outputs;
    for (const Limit& limit : entry->limits) {
      if (limit.kind != Limit::Kind::unused) continue;
      const auto port = port_position(node.schema().outputs, limit.subject);
      if (port && node.schema().outputs[*port].arity == Port::Arity::optional && node.output(*port) &&
          node.output(*port).use_count() == 0)
        outputs[*port] = no_value;
      while (outputs.size() > 1 && outputs.back() == no_value) outputs.pop_back();
    }
  }

 private:
  [[nodiscard]] bool will_not_last(const AnyNode& node) const {
    if (expects_integer_layers_ && is_any<ops::Conv, ops::MatMul>(node) && node.output().dtype() == f32) return true;
    return narrow_ != f32 && casts_between(node, {f32, narrow_});
  }

  static bool lists_word(const OpEntry& entry, std::string_view word) {
    return any_of(entry.limits, [&](const Limit& limit) { return is_in(limit.words, word); });
  }

  static bool casts_between(const AnyNode& node, DTypeSet both) {
    return node.is<ops::Cast>() && DTypeSet{node.input(0).dtype(), node.output().dtype()} == both;
  }

  [[nodiscard]] Violation with_hint(Violation found, const AnyNode& node, const OpEntry* entry) const {
    if (!suggests_narrowing_ || found.cause != Violation::Cause::dtype) return found;
    if (!violation_of_limits(node, entry, f16))
      found.hint = "--precision fp16";
    else if (!violation_of_limits(node, entry, bf16))
      found.hint = "--precision bf16";
    return found;
  }

  /// A dtype is named last, so that where it is, nothing else is wrong.
  [[nodiscard]] std::optional<Violation> violation_of_limits(const AnyNode& node, const OpEntry* entry,
                                                             DType narrow) const {
    const bool is_bound_by_target = entry == nullptr || (entry->is_supported && !entry->is_plugin);
    const std::span<const Limit> own = entry != nullptr ? entry->limits : std::span<const Limit>();
    const std::span<const Limit> common = is_bound_by_target ? target_.limits : std::span<const Limit>();
    std::optional<Violation> of_dtype;
    for (const bool is_own : {true, false}) {
      for (const Limit& limit : is_own ? own : common) {
        if (!limit.holds_at(opset_)) continue;
        if (limit.only_for_new_nodes && !is_new(node) && limit.holds_at(old_opset_)) continue;
        if (!is_own && limit.kind == Limit::Kind::dtype_in && stands_for<ops::Cast>(node))
          continue;  // it is the way in
        if (!is_own && limit.kind == Limit::Kind::dtype_in && limit.dtypes.contains(i8) &&
            node.made_by() == quantize_to_int8)
          continue;  // its floats stand for integers
        auto found = violation_of(limit, node);
        if (!found || is_mended_later(limit, *found, node, narrow)) continue;
        if (found->cause != Violation::Cause::dtype) return found;
        if (!of_dtype) of_dtype = std::move(found);
      }
    }
    return of_dtype;
  }

  [[nodiscard]] bool is_mended_later(const Limit& limit, const Violation& found, const AnyNode& node,
                                     DType narrow) const {
    const bool narrows_floats = narrow != f32 && found.cause == Violation::Cause::dtype;
    const bool is_to_be_mapped = node.schema().standard_index >= 0;
    const bool narrows_indices =
        wide_indices_ == WideIndices::anywhere || (wide_indices_ == WideIndices::before_mappings && is_to_be_mapped);
    if (!narrows_floats && !narrows_indices) return false;
    const Limit wider = narrows_floats ? with_f32_for(narrow, limit) : limit;
    return !violation_of(narrows_indices ? with_i64_for_i32(wider) : wider, node);
  }

  const TargetTable& target_;
  int opset_;
  int old_opset_;
  DType narrow_ = f32;
  bool suggests_narrowing_ = true;
  bool expects_integer_layers_ = false;
  WideIndices wide_indices_ = WideIndices::none;
};

}  // namespace opmap::detail
