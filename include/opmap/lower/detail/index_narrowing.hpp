#pragma once

// For a target whose sizes and indices are i32, or whose ops lack i64: computes in i32 each i64 value that provably
// comes out the same.

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "opmap/lower/detail/legalizer.hpp"
#include "opmap/rewrite/indices.hpp"
#include "opmap/rewrite/value_range.hpp"

namespace opmap::detail {

inline constexpr std::string_view narrow_indices_rule = "IndicesInInt32";

inline bool is_i64_tensor(Value value) {
  return value && value.dtype() == i64 && value.type().kind == Type::Kind::tensor;
}

/// The positions of the i64 inputs that could be i32. A Mapping narrows those that can only be sizes or indices.
inline std::vector<std::size_t> wide_data_inputs(const AnyNode& node) {
  std::vector<std::size_t> positions;
  for (std::size_t k = 0; node.opaque() == nullptr && k < node.input_count(); ++k) {
    const Port& port = *port_at(node.schema().inputs, k);
    if (is_i64_tensor(node.input(k)) && port.types.tensors.contains(i32) && !holds_only_indices(port))
      positions.push_back(k);
  }
  return positions;
}

/// Whether the low 32 bits of its result follow from those of its inputs.
inline bool is_ring_op(const AnyNode& node) {
  return only(Work::merges, node) || is_any<ops::Add, ops::Sub, ops::Mul, ops::Neg, ops::CumSum, ops::CumProd,
                                            ops::ReduceSum, ops::ReduceProd, ops::MatMul>(node);
}

/// What is known of the i64 values of one graph, given that the product of a tensor's sizes, zeros aside, fits i32.
class IndexAnalysis {
 public:
  /// Only the nodes that `will_narrow` drop the high bits of their data. Without it, all readers of sizes do.
  explicit IndexAnalysis(const Store& store, const std::set<NodeId>* will_narrow = nullptr)
      : store_(store), will_narrow_(will_narrow), demands_(store.value_limit()), ranges_(store.value_limit(), unknown) {
    const std::vector<NodeId> ids = store.node_ids();
    const auto find_demands = [&](const Values& values) {
      for (const Value value : values) {
        if (is_i64_tensor(value)) demands_[value.id()] = demand_on(value);
      }
    };
    for (auto id = ids.rbegin(); id != ids.rend(); ++id) find_demands(AnyNode(store, *id).outputs());
    find_demands(Graph<>(store).inputs());
    find_demands(Graph<>(store).captures());
    for (ValueId id = 0; id < store.value_limit(); ++id) {
      if (!store.value(id).uses.empty()) note_sizes_of({store, id});
    }
    for (const NodeId id : ids) {
      const AnyNode node(store, id);
      for (std::size_t k = 0; k < node.output_count(); ++k) {
        if (is_i64_tensor(node.output(k))) ranges_[node.output(k).id()] = bounds_of_result(node, k);
      }
    }
  }

  /// Whether the node may compute in i32, and widen its results.
  [[nodiscard]] bool allows_narrowing(const AnyNode& node) const {
    const bool wraps =
        is_ring_op(node) || (node.is<ops::Cast>() && !is_float(node.input(0).dtype()) && node.output().dtype() == i64);
    const auto is_right = [&](Value y) {
      return !is_i64_tensor(y) || fits(y) || (wraps && demands_[y.id()] == Demand::low_bits);
    };
    const auto input_fits = [&](std::size_t k) { return fits(node.input(k)); };
    const auto is_narrow_anyway = [&](Value x) { return fits(x) || demands_[x.id()] == Demand::low_bits; };
    if (work_of(node) == Work::measures) return is_narrow_anyway(node.input(0));
    return all_of(node.outputs(), is_right) && (wraps || all_of(wide_data_inputs(node), input_fits));
  }

 private:
  /// What the readers of a value need of it.
  enum class Demand : std::uint8_t {
    all_bits,
    low_bits,  ///< It only goes into sums and products that end as sizes or indices.
    validity,  ///< Each element becomes a size or an index, and so fits wherever the model runs.
  };

  static constexpr double greatest_size = std::numeric_limits<std::int32_t>::max();
  static constexpr ValueRange any_size{0, greatest_size};
  static constexpr ValueRange unknown{-0x1p63, 0x1p63};

  [[nodiscard]] bool fits(Value value) const { return holds_range(i32, range_of(value)); }

  [[nodiscard]] Demand demand_on(Value value) const {
    bool needs_all_bits = false;
    for (const Use use : Access::data(value).uses) {
      const Demand demand = use.node == boundary ? Demand::all_bits : demand_of({store_, use.node}, use.slot);
      if (demand == Demand::validity) return demand;
      needs_all_bits = needs_all_bits || demand == Demand::all_bits || !drops_high_bits(use);
    }
    return needs_all_bits ? Demand::all_bits : Demand::low_bits;
  }

  [[nodiscard]] bool drops_high_bits(Use use) const {
    if (will_narrow_ == nullptr) return true;
    return will_narrow_->contains(use.node) && is_in(wide_data_inputs({store_, use.node}), std::size_t{use.slot});
  }

  [[nodiscard]] Demand demand_of(const AnyNode& reader, std::size_t slot) const {
    if (slot >= reader.input_count() || reader.opaque() != nullptr) return Demand::all_bits;
    const bool truncates = reader.is<ops::Cast>() && reader.output().dtype() == i32;
    if (truncates || work_of(reader) == Work::measures) return Demand::low_bits;
    const Port& port = *port_at(reader.schema().inputs, slot);
    // Repeats of nothing, and pads that cancel, may be as large as they like.
    if (slot == 1 && is_any<ops::Tile, ops::Pad>(reader)) return Demand::low_bits;
    if (holds_only_indices(port)) return must_be_valid(port.role) ? Demand::validity : Demand::all_bits;
    const auto needs_all_bits = [&](Value y) { return y && demands_[y.id()] == Demand::all_bits; };
    if (!is_ring_op(reader) || any_of(reader.outputs(), needs_all_bits)) return Demand::all_bits;
    const bool passes_all_on = only(Work::permutes, reader) || reader.is<ops::Concat>();
    return passes_all_on ? demands_[reader.output().id()] : Demand::low_bits;
  }

  /// Its static sizes leave the dynamic ones, and their product, only a share of i32.
  void note_sizes_of(Value value) {
    if (!is_ranked_tensor(value) || static_sizes(value.shape())) return;
    const auto note = [&](const Dim& size, double greatest) {
      if (size.is_unknown()) return;
      double& known = greatest_by_size_.try_emplace(size, greatest).first->second;
      known = std::min(known, greatest);
    };
    const Shape sizes = resolved_shape(value);
    Dim dynamic_part = 1, static_part = 1;
    for (const Dim& size : sizes) {
      Dim& part = size.is_constant() ? static_part : dynamic_part;
      if (size != 0) part = part * size;
    }
    const double share = std::floor(greatest_size / static_cast<double>(static_part.constant().value_or(1)));
    for (const Dim& size : sizes) {
      if (!size.is_constant()) note(size, share);
    }
    note(dynamic_part, share);
    note(dynamic_part * static_part, greatest_size);
  }

  [[nodiscard]] ValueRange range_of_size(const Dim& size) const {
    if (size.is_unknown()) return unknown;
    const DimBounds bounds = bounds_of(size);
    const ValueRange own{static_cast<double>(bounds.low), static_cast<double>(bounds.high)};
    const auto found = greatest_by_size_.find(size);
    return found != greatest_by_size_.end() ? common_part(own, {0, found->second}) : own;
  }

  static ValueRange common_part(const ValueRange& a, const ValueRange& b) {
    return {std::max(a.low, b.low), std::min(a.high, b.high)};
  }

  /// A size that none of its elements exceeds, as past + length for the positions of new tokens.
  static Dim symbolic_bound(Value value, int depth = 4) {
    const std::optional<Shape> elements = known_elements(value);
    if (elements && elements->size() == 1) return elements->front();
    const std::optional<AnyNode> node = value.producer();
    if (!node || depth == 0) return Dim::unknown();
    const auto of = [&](std::size_t k) { return symbolic_bound(node->input(k), depth - 1); };
    if (node->is<ops::Add>()) return of(0) + of(1);
    if (node->is<ops::Range>() && single_number(node->input(2)) > 0) return of(1);
    return only(Work::selects, *node) ? of(0) : Dim::unknown();
  }

  [[nodiscard]] ValueRange range_of(Value value) const {
    if (!is_integer(value.dtype()) && value.dtype() != boolean) return unknown;
    ValueRange range = RangeFinder().of(value);
    if (value.dtype() != i64) return range;
    range = common_part(range, ranges_[value.id()]);
    if (demands_[value.id()] == Demand::validity) range = common_part(range, {-greatest_size, greatest_size});
    if (range.high > greatest_size) range.high = std::min(range.high, range_of_size(symbolic_bound(value)).high);
    const std::optional<Shape> elements = known_elements(value);
    if (!elements) return range;
    ValueRange of_elements;
    for (const Dim& element : *elements) of_elements = of_elements.with(range_of_size(element));
    return common_part(range, of_elements);
  }

  [[nodiscard]] ValueRange bounds_of_result(const AnyNode& node, std::size_t output) const {
    if (node.opaque() != nullptr || node.body_count() > 0) return unknown;
    if (node.is<ops::NonZero>() && node.input(0).has_rank()) {
      double longest = 0;
      for (const Dim& size : resolved_shape(node.input(0))) longest = std::max(longest, range_of_size(size).high);
      return common_part(any_size, {0, longest});
    }
    if (holds_only_indices(*port_at(node.schema().outputs, output))) return any_size;
    if (const auto fill = node.as<ops::ConstantOfShape>()) return {(*fill)->value->at(0), (*fill)->value->at(0)};
    const auto of = [&](Value input) { return range_of(input); };
    if (node.is<ops::Range>() && single_number(node.input(2)) > 0)
      return {of(node.input(0)).low, std::max(of(node.input(1)).high - 1, 0.0)};
    if (is_any<ops::Div, ops::Mod>(node)) {
      const ValueRange dividend = of(node.input(0));
      if (dividend.low < -greatest_size) return unknown;  // -2^31 / -1 overflows
      if (node.is<ops::Div>() && of(node.input(1)).low >= 0) return dividend.with({});
      const ValueRange bound = node.is<ops::Div>() ? dividend : of(node.input(1));
      return bound.with({-bound.high, -bound.low});
    }
    return range_of_result(node, node.output(output), of, greatest_size).value_or(unknown);
  }

  const Store& store_;
  const std::set<NodeId>* will_narrow_;
  std::vector<Demand> demands_;
  std::vector<ValueRange> ranges_;
  std::map<Dim, double, dim_algebra::Before> greatest_by_size_;
};

/// The low 32 bits of a value.
inline Value low_bits_of(Builder<AnyOp>& b, Value wide) {
  const auto cast = wide.produced_by<ops::Cast>();
  return b.term(cast && holds_all_of(i32, cast->input(0).dtype()) ? cast->input(0) : wide).to(i32);
}

/// The node in i32, between Casts.
inline Replacement in_int32(Builder<AnyOp>& b, const AnyNode& node) {
  Values inputs = node.inputs();
  for (const std::size_t k : wide_data_inputs(node)) inputs[k] = low_bits_of(b, inputs[k]);
  Values results;
  if (const auto cast = node.as<ops::Cast>())
    results = {b.term(inputs[0]).to((*cast)->to == i64 ? i32 : (*cast)->to)};
  else if (const auto fill = node.as<ops::ConstantOfShape>())
    results = {b(ops::ConstantOfShape{.value = low_bits_of(b, b.constant(*(*fill)->value)).constant()}, inputs)};
  else
    results = b.like(node, inputs);
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Value old = node.output(k);
    if (!old || results[k].dtype() == old.dtype()) continue;
    // The rest of the graph knows the old value's symbols for its sizes and elements.
    if (results[k].producer()) {
      Type& type = const_cast<ValueData&>(Access::data(results[k])).type;
      type.shape = old.type().shape;
      type.contents = old.type().contents;
    }
    results[k] = b(ops::Cast{.to = old.dtype()}, results[k]);
  }
  return results;
}

inline bool has_int32_form(const AnyNode& node) {
  if (!may_change_dtypes(node) || node.schema().standard_index < 0) return false;
  if (node.is<ops::Cast>() && DTypeSet{node.input(0).dtype(), node.output().dtype()} == DTypeSet{i32, i64})
    return false;
  if (is_any<ops::Cast, ops::ConstantOfShape>(node) && node.output().dtype() == i64) return true;
  const bool is_known = does_no_arithmetic(node) || is_ring_op(node) ||
                        is_any<ops::Cast, ops::Abs, ops::Div, ops::Mod, ops::Range, ops::OneHot>(node);
  return is_known && !wide_data_inputs(node).empty();
}

inline RuleInfo index_narrowing() { return {std::string(narrow_indices_rule), Accuracy::exact, Step::decomposed}; }

/// Whether the target `takes` each node of the form in i32. Only with `commits` does that replace the node.
inline bool try_in_int32(Store& store, NodeId id, FunctionRef<bool(NodeId)> takes, bool commits) {
  Attempt attempt(store, {id}, index_narrowing());
  const auto refusal = attempt.build([&](BuilderBase& base) {
    Builder<AnyOp> b(base);
    return in_int32(b, attempt.root());
  });
  if (refusal || !all_of(attempt.new_nodes(), takes)) return false;
  if (commits) attempt.commit();
  return true;
}

inline void narrow_where_exact(Store& store, std::vector<NodeId> chosen, const IndexAnalysis& analysis,
                               FunctionRef<bool(NodeId)> takes) {
  drop_if(chosen, [&](NodeId id) { return !has_int32_form({store, id}) || !analysis.allows_narrowing({store, id}); });
  for (const NodeId id : chosen) {
    if (!store.node(id).erased) try_in_int32(store, id, takes, true);
  }
}

/// Leaves Casts around the inputs and outputs that ONNX has only in i64, which `MapTo` then takes in.
inline void narrow_indices(Store& graph, Legalizer& target, const RuleOptions& options) {
  if (!index_narrowing().is_enabled(options)) return;
  for_each_store(graph, [&](Store& store) {
    const auto is_supported = [&](NodeId id) { return !target.why_unsupported({store, id}); };
    narrow_where_exact(store, store.node_ids(), IndexAnalysis(store), is_supported);
  });
  remove_dead_code(graph);
}

/// The same for just the nodes that a target with i64 sizes cannot take in i64.
inline void narrow_stuck_indices(Store& graph, Legalizer& target, const RuleOptions& options) {
  if (!index_narrowing().is_enabled(options)) return;
  for_each_store(graph, [&](Store& store) {
    const auto is_placeable = [&](NodeId id) { return !target.why_unplaceable(store, id, tier_count); };
    std::vector<NodeId> stuck = store.node_ids();
    drop_if(stuck, [&](NodeId id) {
      const AnyNode node(store, id);
      return !has_int32_form(node) || target.why_kept_on_host(node) || is_placeable(id) ||
             !try_in_int32(store, id, is_placeable, false);
    });
    const std::set<NodeId> will_narrow(stuck.begin(), stuck.end());
    if (!stuck.empty()) narrow_where_exact(store, stuck, IndexAnalysis(store, &will_narrow), is_placeable);
  });
  remove_dead_code(graph);
}

/// narrow(widen(x)) = x, once the ops between which they stand are mapped.
inline void cancel_index_casts(Store& graph) {
  for_each_store(graph, [&](Store& store) {
    for (const NodeId id : store.node_ids()) {
      const AnyNode node(store, id);
      if (store.node(id).erased || !node.is<ops::Cast>() || node.output().dtype() != i32 ||
          node.input(0).dtype() != i64)
        continue;
      const auto widening = node.input(0).produced_by<ops::Cast>();
      if (!widening || widening->input(0).dtype() != i32) continue;
      Attempt attempt(store, {id}, index_narrowing());
      if (!attempt.build([&](BuilderBase&) { return Replacement(widening->input(0)); })) attempt.commit();
    }
  });
}

}  // namespace opmap::detail
