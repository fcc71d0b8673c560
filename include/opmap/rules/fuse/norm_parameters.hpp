#pragma once

// Moves what stands around a fused layer into it: its scale, its bias, and the Casts to f32 and back.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/spelled_out.hpp"

namespace opmap::rules {
namespace spelled {

inline constexpr auto any_norm =
    named<"norm">(either(is<ops::LayerNormalization, "layer">(), is<ops::RMSNormalization, "rms">(),
                         is<ops::GroupNormalization, "group">()));
inline constexpr auto norm_in_any_layout = named<"y">(either(any_norm, is<ops::Transpose, "transpose">(any_norm)));

/// `exact` in `dtype`. Throws if that overflows, or loses more than the last digits of the largest elements.
inline Value rounded_parameter(Builder<OpSet<>> b, DType dtype, Value exact) {
  double largest = 0;
  double error = 0;
  for (const double number : exact.constant().to_vector()) {
    if (!std::isfinite(round_to(dtype, number))) throw_unsupported("a parameter is not finite in ", dtype);
    largest = std::max(largest, std::fabs(number));
    error = std::max(error, std::fabs(round_to(dtype, number) - number));
  }
  if (error > largest * rounding_of(dtype)) throw_unsupported("a parameter underflows in ", dtype);
  return b.compute(ops::Cast{.to = dtype}, exact);
}

/// A match of norm_in_any_layout, with an operand "w" that is to become a parameter.
class NormUpdate {
 public:
  template <class Captured>
  NormUpdate(Builder<AnyOp>& b, const Match<Captured>& match)
      : b_(b), norm_(*get<"norm">(match).producer()), transpose_(get_if<"transpose">(match)), w_(get<"w">(match)) {
    if (!broadcasts_into(w_, get<"y">(match))) throw_unsupported(w_.type(), " may enlarge the result");
    lay_out();
  }

  Value scale() {
    const Value bias = norm_.input(2);
    return rebuild(combined(ops::Mul{}, norm_.input(1), 1),
                   bias && uniform_value(bias) != 0 ? combined(ops::Mul{}, bias, 1) : bias);
  }

  Value shift() {
    if (norm_.is<ops::RMSNormalization>()) throw_unsupported("RMSNormalization has no bias");
    return rebuild(norm_.input(1), combined(ops::Add{}, norm_.input(2), 0));
  }

 private:
  /// Gives w the axes of the op's parameters.
  void lay_out() {
    const std::int64_t rank = norm_.output().rank();
    const auto layer = norm_.as<ops::LayerNormalization>();
    const auto rms = norm_.as<ops::RMSNormalization>();
    std::int64_t first = 1;
    if (layer || rms) first = positive_axis(layer ? (*layer)->axis : (*rms)->axis, rank);
    const std::int64_t end = layer || rms ? rank : 2;
    if (!transpose_ && end == rank && w_.rank() == rank - first) return;

    Ints sizes = w_.constant().shape();
    sizes.insert(sizes.begin(), static_cast<std::size_t>(rank - w_.rank()), 1);
    Tensor moved = w_.constant().reshaped(sizes);
    if (transpose_)
      moved = b_.compute(ops::Transpose{.perm = inverse_of((*transpose_)->perm.value())}, moved).constant();
    const Ints kept(moved.shape().begin() + first, moved.shape().begin() + end);
    if (element_count(kept) != moved.size()) throw_unsupported(w_.type(), " varies along other axes than a parameter");
    w_ = b_.constant(moved.reshaped(kept));
  }

  /// `old` op w. Where `old` is neutral that is w itself, which keeps its name and need not be a constant.
  template <class Op>
  Value combined(Op op, Value old, double neutral) {
    if ((!old || uniform_value(old) == neutral) && same_shape(old ? old : norm_.input(1), w_)) return w_;
    const auto wide = [&](Value value) { return b_.compute(ops::Cast{.to = f64}, b_.constant(value.constant())); };
    const Value start = old ? wide(old) : b_.compute(ops::Mul{}, wide(norm_.input(1)), 0);
    return rounded_parameter(b_, w_.dtype(), b_.compute(op, start, wide(w_)));
  }

  Value rebuild(Value new_scale, Value new_bias) {
    Values inputs{norm_.input(0), new_scale};
    if (new_bias) inputs.push_back(new_bias);
    const Value y = b_.like(norm_, inputs)[0];
    return transpose_ ? b_(**transpose_, y) : y;
  }

  Builder<AnyOp>& b_;
  AnyNode norm_;
  std::optional<Node<ops::Transpose>> transpose_;
  Value w_;
};

/// Normalizations of one input share their spelled-out steps. Each gets its own again, if its scale is all that
/// differs.
inline bool may_take_scale(Value norm, Value y) {
  const AnyNode node = *norm.producer();
  if (node.output(1) || node.output(2)) return false;
  if (norm.use_count() == 1 && y.use_count() == 1) return true;
  const std::vector<AnyNode> users = y.users();
  const auto scales = [](const AnyNode& user) {
    return user.is<ops::Mul>() && (user.input(0).is_constant() || user.input(1).is_constant());
  };
  return norm == y && y.use_count() <= 4 && users.size() == y.use_count() && uniform_value(node.input(1)) == 1 &&
         all_of(users, scales);
}

inline bool is_fused_layer(const AnyNode& node) {
  return is_any<ops::LayerNormalization, ops::RMSNormalization, ops::GroupNormalization, ops::Gelu, ops::Swish,
                ops::Mish, ops::HardSwish, ops::HardSigmoid>(node);
}

}  // namespace spelled

/// norm(x, scale, bias) w = norm(x, scale w, bias w), for a layer, RMS or group normalization, also behind a Transpose
struct FoldScaleIntoNorm {
  static constexpr auto pattern = is<ops::Mul>(shared(spelled::norm_in_any_layout), var<"w">);
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const auto& match) {
    if (!spelled::may_take_scale(get<"norm">(match), get<"y">(match)))
      return refuse("the normalization is also used elsewhere");
    return spelled::NormUpdate(b, match).scale();
  }
};

/// norm(x, scale, bias) + w = norm(x, scale, bias + w), for a layer or group normalization, also behind a Transpose
struct FoldBiasIntoNorm {
  static constexpr auto pattern = is<ops::Add>(spelled::norm_in_any_layout, var<"w">);
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const auto& match) { return spelled::NormUpdate(b, match).shift(); }
};

/// to_16_bits(layer(to_f32(x))) = layer(x), for a fused activation, or a normalization, whose statistics stay in f32
struct FoldCastsIntoLayer {
  static constexpr auto pattern =
      is<ops::Cast, "narrow">(where(any_node<"layer">, "it is a normalization or an activation",
                                    [](const AnyNode& node) { return spelled::is_fused_layer(node); }));
  using emits = AnyOp;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode layer = get<"layer">(match);
    const DType dtype = get<"narrow">(match)->to;
    if ((dtype != f16 && dtype != bf16) || layer.output().dtype() != f32)
      return refuse("it does not narrow an f32 layer to 16 bits");
    Values inputs;
    for (const Value input : layer.inputs()) {
      const auto widen = input.produced_by<ops::Cast>();
      if (widen && widen->input(0).dtype() == dtype && input.dtype() == f32)
        inputs.push_back(widen->input(0));
      else if (inputs.empty())
        return refuse("its input has not been ", dtype);
      else
        inputs.push_back(input ? spelled::rounded_parameter(b, dtype, input) : input);
    }
    return b.like(layer, inputs)[0];
  }
};

}  // namespace opmap::rules
