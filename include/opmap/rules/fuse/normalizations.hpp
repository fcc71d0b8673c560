#pragma once

// Spelled-out normalizations. They come out with neutral parameters, into which norm_parameters.hpp folds the rest.

#include <cmath>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/fuse/spelled_out.hpp"

namespace opmap::rules {
namespace spelled {

template <class Data>
constexpr auto sum_or_mean(const Data& data) {
  return either(is<ops::ReduceMean>(data, maybe(constant<"">)), is<ops::ReduceSum>(data, maybe(constant<"">)));
}

/// Names the variance plus epsilon.
template <class Sum>
constexpr auto under_the_root(const Sum& sum) {
  return where(named<"v">(sum), "its root is taken", [](Value v) {
    return any_of(v.users(), [](const AnyNode& user) { return is_any<ops::Sqrt, ops::Pow, ops::Reciprocal>(user); });
  });
}

/// What sum_or_mean matched.
struct Average {
  explicit Average(Value reduced) : data(reduced.producer()->input(0)), mean(reduced) {
    if (const Value listed = reduced.producer()->input(1)) axes = constant_axes(listed, data.rank());
    if (axes.empty()) axes = axis_range(0, data.rank());
    const std::int64_t length = static_extent(data, axes).value_or(0);
    if (length == 0 || axes.empty()) throw_unsupported("the axes ", axes, " of ", data.type(), " have no fixed size");
    if (reduced.produced_by<ops::ReduceSum>()) mean = mean / static_cast<double>(length);
  }

  Value data;
  Expression mean;
  Ints axes;
};

/// The values of a match for (x - mean) / sqrt(v) w + bias. Only x, moment and v are always there.
struct NormParts {
  Value x{};
  Value total{};  ///< The sum or mean of x.
  Value mean{};
  Value moment{};   ///< The sum or mean of squares.
  Value clamped{};  ///< max(variance, 0)
  Value spread{};   ///< That variance.
  Value v{};        ///< The variance plus epsilon, times any number.
  Value w{};
  Value bias{};
};

struct NormFacts {
  Ints axes;
  float epsilon;
  double scale;
};

/// Throws unless the parts are a normalization.
inline NormFacts check_normalization(Value result, const NormParts& parts) {
  const auto& [x, total, mean, moment, clamped, spread, v, w, bias] = parts;
  if (result.dtype() == f64) throw_unsupported("the op would take its statistics in f32");
  const auto require = [](Value value, const Values& operands, const Expression& expected, std::string_view what) {
    if (!Expression::of(value, operands).equals(expected, rounding_of(value.dtype())))
      throw_unsupported(value.label(), " is not ", what);
  };
  const Average squares(moment);
  if (mean) {
    const Average first(total);
    if (first.axes != squares.axes) throw_unsupported("the mean and the variance are over different axes");
    require(mean, {total}, first.mean, "the mean");
  }
  const Expression centered = Expression(x) - or_number(mean, 0);
  const bool is_raw = mean && Expression::of(squares.data, {x, mean}).equals(Expression(x) * x, 0);
  if (!is_raw) require(squares.data, {x, mean}, centered * centered, "the square");
  Expression variance = is_raw ? squares.mean - Expression(mean) * mean : squares.mean;
  if (clamped) {
    require(spread, {moment, mean}, variance, "the variance");
    variance = clamped;
  }
  // v = k (variance + epsilon)
  const Expression line = Expression::of(v, {moment, mean, clamped});
  const double k = line.coefficient(variance);
  const double epsilon = line.coefficient(1) / k;
  require(v, {moment, mean, clamped}, k * (variance + epsilon), "the variance plus a number");
  if (!(k > 0 && (epsilon == 0 || (epsilon > 0 && std::isnormal(round_to(f32, epsilon))))))
    throw_unsupported(epsilon, " is no epsilon");

  const Values operands{x, mean, v, w, bias};
  const Expression normalized = centered * Expression(v).to_the(-0.5) * or_number(w, 1);
  const double c = Expression::of(result, operands).coefficient(normalized);
  require(result, operands, c * normalized + or_number(bias, 0), "the input over its deviation");
  const double scale = c / std::sqrt(k);
  if (std::fabs(scale) < 0x1p-14 || std::fabs(scale) > 0x1p14) throw_unsupported("the factor ", scale, " is extreme");
  return {squares.axes, static_cast<float>(epsilon), std::fabs(scale - 1) <= rounding_of(v.dtype()) ? 1 : scale};
}

inline Tensor filled_with(DType dtype, const Ints& shape, double number) {
  return Tensor::of(dtype, shape, std::vector<double>(element_count(shape), number));
}

/// A kernel may take the variance as mean(x^2) - mean(x)^2, which cancels for a large mean, and may even be negative.
inline bool may_take_variance_at_once(Builder<OpSet<>> b) {
  return !b.has_quirk(Quirk::norms_need_small_mean) || b.may_assume(Assumption::small_mean);
}

template <class Norm>
using NormOps = OpSet<Norm, ops::Transpose, ops::Cast, ops::Mul, ops::Add, ops::Sub, ops::ReduceMean>;

template <class Norm>
Replacement fuse_normalization(Builder<NormOps<Norm>>& b, const std::vector<AnyNode>& match, const NormParts& parts) {
  const Value result = result_without_rounding(match, {parts.x, parts.w, parts.bias});
  const auto [axes, epsilon, scale] = check_normalization(result, parts);
  const DType dtype = result.dtype();
  const std::int64_t rank = parts.x.rank();
  const std::int64_t first = rank - std::ssize(axes);
  if (axes[0] != first && axes.size() > 1) return refuse("the axes ", axes, " are not the last");

  Ints shape;
  for (const std::int64_t axis : axes) shape.push_back(*parts.x.dim(axis).constant());
  if (shape.size() > 1 && element_count(shape) > 1U << 14U) shape = {1};  // neutral parameters must not bloat a file
  Values parameters{b.constant(filled_with(dtype, shape, scale))};
  if (parts.mean) parameters.push_back(b.constant(filled_with(dtype, shape, 0)));

  auto x = b.term(parts.x).to(dtype);
  if (parts.mean && !may_take_variance_at_once(b)) x = x - x.through(ops::ReduceMean{}, axes);
  const Ints to_last = moving_axis(rank, axes.back(), -1);
  const Norm norm{.axis = axes.size() == 1 ? -1 : first, .epsilon = epsilon};
  auto y = x.transpose(to_last).through(norm, parameters).transpose(inverse_of(to_last));
  if (parts.w) y = y * b.term(parts.w).to(dtype);
  return parts.bias ? y + b.term(parts.bias).to(dtype) : y;
}

/// One number for each of `channels`, from one for each group or one for all.
inline Tensor for_each_channel(const Tensor& numbers, std::int64_t channels) {
  std::vector<double> spread(static_cast<std::size_t>(channels));
  for (std::size_t k = 0; k < spread.size(); ++k) spread[k] = numbers.at(k * numbers.size() / spread.size());
  return Tensor::of(numbers.dtype(), {channels}, spread);
}

}  // namespace spelled

/// (x - mean(x)) / sqrt(variance + epsilon) = layer_norm(x), where the variance is mean((x - mean(x))^2), or
/// mean(x^2) - mean(x)^2. Over one axis that is not the last, it comes between two Transposes. Unless the target's
/// kernels are exact, the mean is subtracted first.
struct FuseLayerNorm {
  static constexpr auto x = spelled::layer_input;
  static constexpr auto mean = named<"mean">(arithmetic(named<"total">(spelled::sum_or_mean(x))));
  static constexpr auto central = arithmetic(named<"moment">(spelled::sum_or_mean(arithmetic(var<"mean">, x))));
  static constexpr auto raw = arithmetic(named<"moment">(spelled::sum_or_mean(arithmetic(x))), var<"mean">);
  static constexpr auto v = spelled::under_the_root(
      either(central, raw, arithmetic(named<"clamped">(is<ops::Max>(named<"spread">(raw), scalar(0))))));
  // The second is for an expression that does not share x - mean with the variance.
  static constexpr auto pattern = either(arithmetic(v, is<ops::Sub>(x, mean), maybe(var<"w">)),
                                         arithmetic(mean, v, x, maybe(var<"w">), maybe(var<"bias">)));
  using product = ops::LayerNormalization;
  using emits = spelled::NormOps<product>;

  /// The mean is that of a value which others read too. This spares a model of RMS normalizations a long search.
  struct memory {
    explicit memory(const Graph<>& graph) : has_mean(any_of(graph.nodes(), &may_be_the_mean)) {}
    static bool may_be_the_mean(const AnyNode& node) {
      return is_any<ops::ReduceMean, ops::ReduceSum>(node) &&
             (node.input(0).use_count() > 1 || comes_from<ops::Cast>(node.input(0)));
    }
    bool has_mean;
  };

  static bool applies(const AnyNode&, memory& graph) { return graph.has_mean; }

  static Replacement apply(Builder<emits>& b, const auto& match, memory&) {
    return spelled::fuse_normalization<product>(
        b, match.nodes(),
        {get<"x">(match), get<"total">(match), get<"mean">(match), get<"moment">(match), get<"clamped">(match),
         get<"spread">(match), get<"v">(match), get<"w">(match), get<"bias">(match)});
  }
};

/// x / sqrt(mean(x^2) + epsilon) = rms_norm(x). Over one axis that is not the last, it comes between two Transposes.
struct FuseRmsNorm {
  static constexpr auto x = spelled::layer_input;
  static constexpr auto v = spelled::under_the_root(arithmetic(named<"moment">(spelled::sum_or_mean(arithmetic(x)))));
  static constexpr auto pattern = arithmetic(v, x, maybe(var<"w">));
  using product = ops::RMSNormalization;
  using emits = spelled::NormOps<product>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    return spelled::fuse_normalization<product>(
        b, match.nodes(),
        {.x = get<"x">(match), .moment = get<"moment">(match), .v = get<"v">(match), .w = get<"w">(match)});
  }
};

/// reshape(norm(reshape(x, [n, groups, ...])), shape(x)) = group_norm(x), where norm is over all axes from 2 on
struct FuseGroupNorm {
  static constexpr auto grouped = named<"grouped">(is<ops::Reshape, "split">(var<"x">, var<"">));
  static constexpr auto pattern = is<ops::Reshape, "join">(
      either(is<ops::InstanceNormalization, "instance">(grouped, constant<"scale">, constant<"bias">),
             is<ops::LayerNormalization, "layer">(grouped, constant<"scale">, constant<"bias">)),
      var<"">);
  using product = ops::GroupNormalization;
  using emits = OpSet<product>;

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const Value x = get<"x">(match);
    const Value groups = get<"grouped">(match);
    const Value scale = get<"scale">(match);
    const Value bias = get<"bias">(match);
    if (x.dtype() == f64) return refuse("the op would take its statistics in f32");
    if (!same_shape(get<"join">(match).output(), x)) return refuse("the result may have another shape than the input");
    if (x.rank() < 2 || groups.rank() < 3 || !same_size(x, x.dim(0), groups.dim(0)))
      return refuse("the batch is not kept apart");
    const std::int64_t channels = x.dim(1).constant().value_or(0);
    const std::int64_t parts = groups.dim(1).constant().value_or(0);
    if (channels == 0 || parts == 0 || channels % parts != 0) return refuse("the groups do not divide the channels");
    const std::optional<Node<ops::LayerNormalization>> layer = get_if<"layer">(match);
    if (layer && (positive_axis((*layer)->axis, groups.rank()) != 2 || !uniform_value(scale) || !uniform_value(bias)))
      return refuse("the layer normalization does not treat each group as a whole");
    const float epsilon = layer ? (*layer)->epsilon : get<"instance">(match)->epsilon;
    if (b.has_quirk(Quirk::norms_need_small_mean)) b.assume(Assumption::small_mean);
    if (b.has_quirk(Quirk::group_norm_needs_elements) && !never_empty(x)) b.assume(Assumption::nonempty);
    return b(product{.epsilon = epsilon, .num_groups = parts}, x, spelled::for_each_channel(scale.constant(), channels),
             spelled::for_each_channel(bias.constant(), channels));
  }
};

}  // namespace opmap::rules
