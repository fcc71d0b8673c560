#pragma once

// Rewrites nodes as `Cast(node(narrow inputs))`. A Cast back dies once all that read it are narrow too.

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/lower/detail/casts.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/lower/detail/legalizer.hpp"
#include "opmap/precision/detail/guards.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail::precision {

/// For each input of a node, whether it becomes narrow.
using NarrowForm = std::vector<bool>;

inline bool is_cast(const AnyNode& node, DType from, DType to) {
  return node.is<ops::Cast>() && node.input(0).dtype() == from && node.output().dtype() == to;
}

inline bool is_weight(Value value) {
  return is_f32_tensor(value) && value.is_constant() && value.constant().size() >= 256;
}

/// The forms that the schema allows, the narrowest first. The first input with a choice is narrow in all.
inline std::vector<NarrowForm> narrow_forms(const AnyNode& node, Role role, DType narrow) {
  constexpr std::size_t most_choices = 4;
  if (!may_change_dtypes(node) || (node.is<ops::Cast>() && !is_computable(node.input(0).dtype()))) return {};
  std::vector<std::vector<std::size_t>> groups;
  for (const DTypeGroup& group : dtype_groups(node)) {
    if (group.dtype != f32 || !group.port->types.tensors.contains(narrow)) continue;
    const bool is_tied = node.schema().standard_index >= 0;
    if (is_tied && !holds_coordinates(role, group.inputs[0])) groups.push_back(group.inputs);
    for (const std::size_t k : is_tied ? std::vector<std::size_t>() : group.inputs) {
      if (!holds_coordinates(role, k)) groups.push_back({k});
    }
  }
  const bool makes_floats = is_any<ops::Cast, ops::ConstantOfShape>(node) && node.output().dtype() == f32;
  if (groups.empty() && !makes_floats) return {};
  const std::size_t choices = groups.empty() ? 0 : std::min(groups.size() - 1, most_choices);
  std::vector<NarrowForm> forms;
  for (std::size_t wide = 0; wide < std::size_t{1} << choices; ++wide) {
    NarrowForm& form = forms.emplace_back(node.input_count());
    for (std::size_t from_end = 0; from_end < groups.size(); ++from_end) {
      for (const std::size_t k : groups[groups.size() - 1 - from_end])
        form[k] = from_end >= choices || ((wide >> from_end) & 1U) == 0;
    }
  }
  return forms;
}

/// Works on one graph, in execution order.
class Narrower {
 public:
  Narrower(Store& store, NarrowConstants& constants)
      : store_(store), constants_(constants), format_(constants.format) {}

  /// Whether the target takes the node in this form. Changes nothing.
  bool is_legal(NodeId id, const NarrowForm& form, Legalizer& target) {
    Attempt attempt(store_, {id}, rule());
    return build(attempt, form) && (inner_ == boundary || !target.why_unsupported({store_, inner_}));
  }

  void narrow(NodeId id, const NarrowForm& form) {
    Attempt attempt(store_, {id}, rule());
    if (build(attempt, form)) commit(attempt);
  }

  /// The node stays in f32, and reads its weights through Casts.
  void store_weights(NodeId id, Legalizer& target) {
    Attempt attempt(store_, {id}, rule("StoreIn"));
    const AnyNode node = attempt.root();
    fresh_.clear();
    const auto refusal = attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      Values inputs = node.inputs();
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (is_weight(inputs[k])) inputs[k] = b(ops::Cast{.to = f32}, narrow_input(b, node, k));
      }
      return b.like(node, inputs);
    });
    const std::vector<NodeId> added = refusal ? std::vector<NodeId>() : attempt.new_nodes();
    const auto is_unmapped = [&](NodeId each) { return target.why_unplaceable(store_, each, form_tier).has_value(); };
    if (!refusal && !any_of(added, is_unmapped)) commit(attempt);
  }

  /// A body that only narrows what was widened for it captures the narrow value.
  void pass_narrow_captures(NodeId id) {
    for (const BodyData& data : store_.node(id).bodies) {
      Store& body = *data.store;
      std::uint32_t slot = data.first_capture;
      for (const ValueId capture : body.captures()) {
        const auto widening = Value(store_, store_.node(id).operands[slot++].value).producer();
        const Value inner(body, capture);
        const std::vector<AnyNode> users = inner.users();
        const auto narrows = [&](const AnyNode& user) { return is_cast(user, f32, format_.dtype); };
        if (!widening || !is_cast(*widening, format_.dtype, f32) || users.size() != inner.use_count() ||
            !all_of(users, narrows))
          continue;
        store_.set_operand(id, slot - 1, widening->input(0).id());
        body.value(capture).type.dtype = format_.dtype;
        for (const AnyNode& user : users) {
          Attempt attempt(body, {user.id()}, rule());
          if (!attempt.build([&](BuilderBase&) { return Replacement(inner); })) attempt.commit();
        }
      }
    }
  }

 private:
  [[nodiscard]] RuleInfo rule(std::string_view verb = "NarrowTo") const {
    return {cat(verb, format_.dtype == f16 ? "Fp16" : "Bf16"), Accuracy::rounding, Step::retyped};
  }

  void commit(Attempt& attempt) {
    attempt.commit();
    for (const auto& [wide, copy] : fresh_) copies_[wide] = copy;
  }

  bool build(Attempt& attempt, const NarrowForm& form) {
    const AnyNode node = attempt.root();
    fresh_.clear();
    inner_ = boundary;
    return !attempt.build([&](BuilderBase& base) {
      Builder<AnyOp> b(base);
      Values inputs = node.inputs();
      for (std::size_t k = 0; k < inputs.size(); ++k) {
        if (form[k]) inputs[k] = narrow_input(b, node, k);
      }
      Values results = narrow_node(b, node, inputs);
      for (std::size_t k = 0; k < results.size(); ++k) {
        const Value old = node.output(k);
        if (!old) continue;
        // The old node's symbols for sizes that depend on data are those that the rest of the graph knows.
        if (inner_ != boundary && old.has_rank()) store_.value(results[k].id()).type.shape = old.shape();
        if (results[k].dtype() != old.dtype()) results[k] = b(ops::Cast{.to = old.dtype()}, results[k]);
      }
      return results;
    });
  }

  Values narrow_node(Builder<AnyOp>& b, const AnyNode& node, const Values& inputs) {
    Values results;
    if (const auto cast = node.as<ops::Cast>()) {
      const DType to = (*cast)->to == f32 ? format_.dtype : (*cast)->to;
      if (inputs[0].dtype() == to) return inputs;
      results = {b(ops::Cast{.to = to}, inputs[0])};
    } else if (const Tensor filling = filling_of(node)) {
      results = {b(ops::ConstantOfShape{.value = fitted(b, filling, node)}, inputs[0])};
    } else {
      results = b.like(node, inputs);
    }
    inner_ = results[0].producer()->id();
    return results;
  }

  /// The guards let a constant that does not fit come this far only as a mask or an epsilon.
  Tensor fitted(Builder<AnyOp>& b, const Tensor& tensor, const AnyNode& user) {
    const double reach = constants_.reach(tensor);
    if (reach > format_.highest) return constants_.bounded(tensor, 0, 2 * format_.roomy);  // the sum of three is finite
    if (format_.is_too_small(reach) && !role_of(user).is_layer())
      return constants_.bounded(tensor, format_.least, reach + format_.least);
    return constants_.rounded(b, tensor);
  }

  Value narrow_input(Builder<AnyOp>& b, const AnyNode& node, std::size_t index) {
    const Value x = node.input(index);
    if (const auto producer = x.producer(); producer && is_cast(*producer, format_.dtype, f32))
      return producer->input(0);
    if (is_idle_bound(node, index, format_)) return b.constant(constants_.bounded(x.constant(), 0, format_.highest));
    if (is_fine_bound(node, index, format_))
      return b.constant(
          Tensor::of<double>(format_.dtype, x.constant().shape(), {format_.keeping_gap_of(x.constant().at(0))}));
    if (const auto found = copies_.find(x.id()); found != copies_.end() && !store_.value(found->second).uses.empty())
      return {store_, found->second};
    if (const auto found = fresh_.find(x.id()); found != fresh_.end()) return {store_, found->second};
    const Value copy =
        x.is_constant() ? b.constant(fitted(b, x.constant(), node)) : b(ops::Cast{.to = format_.dtype}, x);
    if (x.is_constant()) store_.value(copy.id()).name = x.name();
    fresh_[x.id()] = copy.id();
    return copy;
  }

  Store& store_;
  NarrowConstants& constants_;
  Format format_;
  std::unordered_map<ValueId, ValueId> copies_;  ///< It holds the narrow copy of each f32 value that has one.
  std::unordered_map<ValueId, ValueId> fresh_;   ///< Those of an attempt that may yet be rolled back.
  NodeId inner_ = boundary;                      ///< The attempt's narrow node, if it needs one.
};

}  // namespace opmap::detail::precision
