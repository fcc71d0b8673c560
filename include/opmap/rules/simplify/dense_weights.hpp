#pragma once

// A dense layer sums over its features, and so takes them in any order if its weights have that order too.

#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"
#include "opmap/rules/simplify/reshapes.hpp"
#include "opmap/rules/simplify/transposes.hpp"

namespace opmap::rules {
namespace dense {

inline constexpr std::size_t max_steps = 8;

/// Whether it only reshapes its first input, or does the same to each element of it.
inline bool ignores_order(const AnyNode& node) {
  if (is_any<ops::Reshape, ops::Flatten>(node)) return true;
  const bool is_quantization = is_any<ops::QuantizeLinear, ops::DequantizeLinear>(node);
  if (node.schema().standard_index < 0 || !(is_quantization || is_elementwise(node)) || !is_pure(node)) return false;
  for (std::size_t k = 1; k < node.input_count(); ++k) {
    if (node.input(k) && !(is_lone_number(node.input(k)) && node.input(k).rank() <= 1)) return false;
  }
  return node.output_count() == 1 && node.input(0);
}

/// The axis of its weights over which a MatMul or Gemm sums.
inline std::int64_t summed_axis(const AnyNode& layer) {
  const auto gemm = layer.as<ops::Gemm>();
  return gemm && (*gemm)->transB != 0 ? 1 : 0;
}

/// The constant that holds the weights of a dense layer, if its features can be reordered in it. Otherwise none.
inline Value stored_weights(const AnyNode& layer) {
  const auto gemm = layer.as<ops::Gemm>();
  if (gemm ? (*gemm)->transA != 0 : !layer.is<ops::MatMul>()) return none;
  Value w = layer.input(1);
  if (!is_ranked_tensor(w) || w.rank() != 2) return none;
  if (const auto dequantize = w.produced_by<ops::DequantizeLinear>()) {
    const bool has_one_scale = is_lone_number(dequantize->input(1));
    const bool is_along_features =
        (*dequantize)->axis == summed_axis(layer) || (*dequantize)->axis == summed_axis(layer) - 2;
    if (!has_one_reader(w) || (*dequantize)->block_size != 0 || (is_along_features && !has_one_scale)) return none;
    w = dequantize->input(0);
  }
  return w.is_constant() && algebra::is_cheap_to_change(w) ? w : none;
}

inline std::int64_t first_moved_axis(const Ints& perm) {
  std::int64_t axis = 0;
  while (axis < std::ssize(perm) && nth(perm, axis) == axis) ++axis;
  return axis;
}

/// The nodes from `first` on that lead only to dense layers, each of whose rows holds whole runs of the elements that
/// `perm` reorders in the input of `first`. Empty if there are none.
inline std::vector<AnyNode> steps_to_layers(const AnyNode& first, const Ints& perm) {
  if (!ignores_order(first) || !is_ranked_tensor(first.input(0))) return {};
  const auto run = static_extent(first.input(0), axis_range(first_moved_axis(perm), first.input(0).rank()));
  for (std::vector<AnyNode> steps{first}; run > 0 && steps.size() <= max_steps;) {
    const Value rows = steps.back().output();
    const auto takes_runs = [&](const AnyNode& layer) {
      const Value w = layer.input(0) == rows ? stored_weights(layer) : none;
      return w && static_size(w, summed_axis(layer)) % *run == 0;
    };
    const std::vector<AnyNode> users = rows.users();
    if (users.size() != rows.use_count() || users.empty()) break;
    if (all_of(users, takes_runs)) return steps;
    if (users.size() > 1 || users[0].input(0) != rows || !ignores_order(users[0])) break;
    steps.push_back(users[0]);
  }
  return {};
}

}  // namespace dense

/// flatten(transpose(x)) w = flatten(x) w', where w' has the rows of w in the order of x; also through activations and
/// quantization
struct FoldTransposeIntoWeights {
  static constexpr auto pattern = named<"y">(either(is<ops::MatMul, "matmul">(), is<ops::Gemm, "gemm">()));
  using emits = AnyOp;

  static bool applies(const AnyNode& layer) { return transpose_before(layer).has_value(); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode layer = *get<"y">(match).producer();
    const auto transpose = transpose_before(layer);
    const auto first = transpose && algebra::permutation_of(*transpose) ? sole_user(transpose->output()) : std::nullopt;
    if (!first) return refuse("no Transpose leads only to it");
    const std::vector<AnyNode> steps = dense::steps_to_layers(*first, *(*transpose)->perm);
    if (steps.empty() || steps.back().output() != layer.input(0)) return refuse("its weights cannot take the order");

    Values inputs = layer.inputs();
    inputs[0] = transpose->input(0);
    for (const AnyNode& step : steps) inputs[0] = repeated(b, step, inputs[0]);
    if (!same_shape(inputs[0], layer.input(0))) return refuse("its rows would have another shape");
    inputs[1] = reordered_weights(b, layer, *transpose);
    return b.like(layer, inputs);
  }

 private:
  static std::optional<Node<ops::Transpose>> transpose_before(const AnyNode& layer) {
    Value x = layer.input(0);
    for (std::size_t k = 0; k < dense::max_steps && x.producer() && dense::ignores_order(*x.producer()); ++k)
      x = x.producer()->input(0);
    return x.produced_by<ops::Transpose>();
  }

  static Value repeated(Builder<emits>& b, const AnyNode& step, Value x) {
    if (const auto reshape = step.as<ops::Reshape>(); reshape && !MergeReshapes::target_suits(*reshape, x))
      throw_unsupported("a Reshape copies a size that has moved");
    Values inputs = step.inputs();
    inputs[0] = x;
    return b.like(step, inputs)[0];
  }

  static Value reordered_weights(Builder<emits>& b, const AnyNode& layer, Node<ops::Transpose> transpose) {
    const Value w = dense::stored_weights(layer);
    const Ints back = inverse_of(transpose->perm.value());
    const std::int64_t first = dense::first_moved_axis(back);

    // The weights are seen as [runs, the axes that move, the elements for each feature].
    Ints view{1}, order{0};
    for (const std::int64_t axis : axis_range(first, std::ssize(back))) {
      view.push_back(static_size(transpose.output(), axis));
      order.push_back(nth(back, axis) - first + 1);
    }
    view.push_back(dense::summed_axis(layer) == 0 ? static_size(w, 1) : 1);
    order.push_back(std::ssize(order));
    if (w.constant().size() == 0) throw_unsupported("its weights are empty");
    view[0] = static_cast<std::int64_t>(w.constant().size() / element_count(view));

    const Tensor turned = b.compute(ops::Transpose{.perm = order}, w.constant().reshaped(view)).constant();
    const Value reordered = b.constant(turned.reshaped(w.constant().shape()), w);
    return w == layer.input(1) ? reordered : repeated(b, *layer.input(1).producer(), reordered);
  }
};

}  // namespace opmap::rules
