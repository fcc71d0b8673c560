#pragma once

// This proves that a node's reference decomposition, built on its own, computes a value that a graph already has.

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/expression.hpp"

namespace opmap::detail::described {

/// "Own" values belong to the reference decomposition, and the others to the graph. Equal is meant up to rounding.
class Equivalence {
 public:
  /// The inputs of `reference` stand for `inputs`.
  Equivalence(const Store& reference, Values inputs) : reference_(reference), inputs_(std::move(inputs)) {}

  bool values(Value own, Value other) {
    if (!own || !other) return !own && !other;
    const auto input = std::find(reference_.inputs().begin(), reference_.inputs().end(), own.id());
    if (input != reference_.inputs().end())
      return inputs_[static_cast<std::size_t>(input - reference_.inputs().begin())] == other;
    if (own.dtype() == DType::unknown || provably_differ(own.type(), other.type())) return false;
    if (own.is_constant() || other.is_constant())
      return own.is_constant() && other.is_constant() && own.constant() == other.constant();
    if (own.type().contents && own.type() == other.type()) return true;
    if (!own.producer() || !other.producer() || result_index(own) != result_index(other)) return false;
    const auto [entry, is_new] = known_.try_emplace({own.id(), other.id()}, false);
    if (is_new) entry->second = results(own, other);
    return entry->second;
  }

 private:
  /// Nodes are compared in canonical form: 1 / x is Reciprocal, pow(x, 2) is Mul, and sums and products are flat.
  struct Form {
    OpId op;
    Values inputs;
  };

  static std::ptrdiff_t result_index(Value value) {
    const Values outputs = value.producer()->outputs();
    return std::find(outputs.begin(), outputs.end(), value) - outputs.begin();
  }

  [[nodiscard]] bool is_input(Value value) const { return count_of(inputs_, value) > 0; }

  static Form canonical_form_of(const AnyNode& node) {
    const Value a = node.input(0);
    const Value b = node.input(1);
    const auto is = [&](Value constant, double number, Value beside) {
      return is_float(beside.dtype()) && is_lone_number(constant) && constant.constant().at(0) == number &&
             broadcasts_into(constant, beside);
    };
    if (node.is<ops::Div>() && is(a, 1, b)) return {op_id<ops::Reciprocal>, {b}};
    if (node.is<ops::Pow>() && is(b, 2, a)) return {op_id<ops::Mul>, {a, a}};
    return {Access::data(node).descriptor->id, node.inputs()};
  }

  [[nodiscard]] Form form_of(const AnyNode& node) const {
    Form form = canonical_form_of(node);
    if (form.op != op_id<ops::Add> && form.op != op_id<ops::Mul>) return form;
    for (std::size_t k = 0; k < form.inputs.size() && form.inputs.size() < 32;) {
      const auto inner = is_input(form.inputs[k]) ? std::nullopt : form.inputs[k].producer();
      const Form opened = inner ? canonical_form_of(*inner) : Form{opaque_id, {}};
      if (opened.op != form.op) {
        ++k;
        continue;
      }
      form.inputs[k] = opened.inputs[0];
      form.inputs.push_back(opened.inputs[1]);
    }
    return form;
  }

  /// Beside an elementwise op whose results agree in dtype and rank, one number may have any shape and dtype.
  bool operands(Value own, Value other, bool is_loose) {
    if (!is_loose || !is_lone_number(own) || !is_lone_number(other)) return values(own, other);
    const Tensor& a = own.constant();
    const Tensor& b = other.constant();
    if (a.dtype() == b.dtype()) return a.reshaped({}) == b.reshaped({});
    return a.at(0) == b.at(0) && a.at(0) != 0 && std::fabs(a.at(0)) < 1e15;
  }

  /// Whether an input only tells the shape of the result, or is a Slice's steps of 1.
  static bool is_implied(const AnyNode& node, std::size_t position, Value input, bool has_same_shape) {
    if (node.is<ops::Slice>() && position == 4)
      return !input ||
             (input.is_constant() && input.constant().to_vector() == std::vector(input.constant().size(), 1.0));
    const bool is_shaping = node.is<ops::Reshape>() || node.is<ops::Expand>();
    return has_same_shape && ((node.is<ops::Slice>() && position == 2) || (is_shaping && position == 1));
  }

  bool results(Value own, Value other) {
    const AnyNode first = *own.producer();
    const AnyNode second = *other.producer();
    Form a = form_of(first);
    Form b = form_of(second);
    const bool has_same_shape = same_shape(other, own);
    if (a.op != b.op || a.op == opaque_id || second.body_count() > 0 || own.dtype() != other.dtype()) return false;
    if (first.attributes() != second.attributes() && !(first.is<ops::Reshape>() && has_same_shape)) return false;
    if (first.schema().outputs.back().repeats() && first.output_count() != second.output_count()) return false;
    const bool is_loose = first.schema().elementwise && own.has_rank() && other.has_rank();

    if (a.op == op_id<ops::Mul> || first.schema().commutative) {
      for (const Value operand : a.inputs) {
        const auto partner = std::find_if(b.inputs.begin(), b.inputs.end(),
                                          [&](Value each) { return operands(operand, each, is_loose); });
        if (partner == b.inputs.end()) return false;
        b.inputs.erase(partner);
      }
      return b.inputs.empty();
    }
    const std::size_t count = std::max(a.inputs.size(), b.inputs.size());
    a.inputs.resize(count);
    b.inputs.resize(count);
    for (std::size_t k = 0; k < count; ++k) {
      if (is_implied(first, k, a.inputs[k], has_same_shape) && is_implied(second, k, b.inputs[k], has_same_shape))
        continue;
      if (!operands(a.inputs[k], b.inputs[k], is_loose)) return false;
    }
    return true;
  }

  const Store& reference_;
  Values inputs_;
  std::map<std::pair<ValueId, ValueId>, bool> known_;
};

}  // namespace opmap::detail::described
