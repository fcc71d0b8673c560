#pragma once

#include "opmap/eval/evaluate.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// f(constants) = constant
struct FoldConstants {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static bool applies(const AnyNode& node) { return can_fold(node); }
  static Replacement apply(Builder<emits>& b, const auto& match) { return fold(b, get<"node">(match)); }
};

/// f(g(constants)) = constant, where the result of g is too large to be kept and that of f is not
struct FoldThroughLargeConstant {
  static constexpr auto pattern = any_node<"node">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& node) {
    const Value x = node.input(0);
    return x && !x.is_constant() && is_made_of_small_constants(node, most_steps) && !is_small(x) &&
           is_small(node.output());
  }

  static Replacement apply(Builder<emits>& b, const auto& match) { return computed(b, get<"node">(match)); }

 private:
  static constexpr int most_steps = 4;
  static constexpr std::size_t most_bytes_between = std::size_t{1} << 26U;

  static bool is_small(Value x) {
    const auto sizes = is_ranked_tensor(x) ? static_sizes(x.shape()) : std::nullopt;
    return sizes && std::cmp_less_equal(byte_count(x.dtype(), element_count(*sizes)), caps_of(x).max_folding_growth);
  }

  static bool is_made_of_small_constants(const AnyNode& node, int steps) {
    if (steps == 0 || node.output_count() != 1 || node.body_count() > 0) return false;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      const Value x = node.input(k);
      if (!x || (x.is_constant() && is_small(x))) continue;
      if (!x.producer() || !is_made_of_small_constants(*x.producer(), steps - 1)) return false;
    }
    return !node.is<ops::DequantizeLinear>();
  }

  static Value computed(Builder<emits>& b, const AnyNode& node) {
    Values inputs = node.inputs();
    for (Value& x : inputs) x = x && !x.is_constant() ? computed(b, *x.producer()) : x;
    const Replacement folded = fold(b, *b.like(node, inputs)[0].producer(), most_bytes_between);
    if (folded.refusal()) throw_unsupported(folded.refusal()->reason);
    return folded.values()[0];
  }
};

}  // namespace opmap::rules
