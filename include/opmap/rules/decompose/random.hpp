#pragma once

// These keep the distribution. ONNX leaves the generator to the runtime, so no seed fixes the numbers across ops.

#include <bit>
#include <cmath>
#include <numbers>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

inline void give_up_seed(Builder<OpSet<>> b, const std::optional<float>& seed) {
  if (seed) b.assume(Assumption::other_draws);
}

/// uniform(shape) = uniform_like(zeros(shape))
struct RandomUniformAsLike {
  using emits = OpSet<ops::ConstantOfShape, ops::RandomUniformLike>;
  static Replacement apply(Builder<emits>& b, Node<ops::RandomUniform> draw) {
    return b(ops::RandomUniformLike{.dtype = draw->dtype, .high = draw->high, .low = draw->low, .seed = draw->seed},
             b(ops::ConstantOfShape{}, draw->shape));
  }
};

/// normal(shape) = normal_like(zeros(shape))
struct RandomNormalAsLike {
  using emits = OpSet<ops::ConstantOfShape, ops::RandomNormalLike>;
  static Replacement apply(Builder<emits>& b, Node<ops::RandomNormal> draw) {
    return b(ops::RandomNormalLike{.dtype = draw->dtype, .mean = draw->mean, .scale = draw->scale, .seed = draw->seed},
             b(ops::ConstantOfShape{}, draw->shape));
  }
};

/// uniform = low + (high - low) sum(bit_k / 2^k), where the bits are the mask of a dropout of one half
struct RandomUniformViaDropout {
  using emits =
      OpSet<ops::Shape, ops::Concat, ops::ConstantOfShape, ops::Dropout, ops::Cast, ops::Mul, ops::ReduceSum, ops::Add>;
  static Replacement apply(Builder<emits>& b, Node<ops::RandomUniformLike> draw) {
    const DType dtype = draw.output().dtype();
    const DType wide = dtype == f64 ? f64 : f32;
    // With more digits, the dtype could round a draw up to 1.
    const auto digits = static_cast<int>(significant_bits(dtype));
    std::vector<double> weights;
    for (int k = digits; k > 0; --k) weights.push_back(std::ldexp(1.0, -k));  // a generator's first bits are its worst
    ops::Dropout coin;
    if (draw->seed) coin.seed = std::bit_cast<std::int32_t>(draw->seed.value_or(0));
    give_up_seed(b, draw->seed);

    const auto shape = b.term(ops::Shape{}, draw.input(0)).through(ops::Concat{.axis = 0}, Ints{digits});
    const auto bits = b.term(b.outputs<2>(coin, b(ops::ConstantOfShape{}, shape), 0.5, Tensor::scalar(boolean, 1))[1]);
    const auto unit = (bits.to(wide) * b.term(Tensor::of(wide, {digits}, weights))).sum({-1});
    return (unit * (static_cast<double>(draw->high) - draw->low) + draw->low).to(dtype);
  }
};

/// normal = mean + scale sqrt(-2 log(1 - u)) cos(2 pi v), for uniform u and v
struct RandomNormalViaUniform {
  using emits = OpSet<ops::RandomUniformLike, ops::Sub, ops::Log, ops::Mul, ops::Sqrt, ops::Cos, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::RandomNormalLike> draw) {
    give_up_seed(b, draw->seed);
    // Runtimes truncate a seed to an integer, so the second must differ by more than a fraction.
    const auto other_seed =
        draw->seed ? std::optional(std::fmod(std::fabs(draw->seed.value_or(0)), 65536.0F) + 77773) : std::nullopt;
    const auto u = b.term(ops::RandomUniformLike{.dtype = f32, .seed = draw->seed}, draw.input(0));
    const auto v = b.term(ops::RandomUniformLike{.dtype = f32, .seed = other_seed}, draw.input(0));
    const auto radius = sqrt(log(1 - u) * -2);
    const auto unit = radius * cos(v * (2 * std::numbers::pi));
    const DType dtype = draw.output().dtype();
    return (unit.to(dtype == f64 ? f64 : f32) * draw->scale + draw->mean).to(dtype);
  }
};

/// bernoulli(p) = uniform < p
struct BernoulliViaUniform {
  using emits = OpSet<ops::RandomUniformLike, ops::Less, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Bernoulli> draw) {
    give_up_seed(b, draw->seed);
    const auto p = b.term(draw.input(0)).widened();
    const auto uniform = p.through(ops::RandomUniformLike{.seed = draw->seed});
    return (uniform < p).to(draw.output().dtype());
  }
};

/// dropout(x) = x kept / (1 - ratio), where kept = not (uniform < ratio), and the ratio is 0 outside training
struct DropoutViaUniform {
  using emits =
      OpSet<ops::RandomUniformLike, ops::Less, ops::Not, ops::Cast, ops::Mul, ops::Div, ops::Sub, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Dropout> node) {
    if (!node.input(2) || uniform_value(node.input(2)) == 0 || uniform_value(node.input(1)) == 0)
      return refuse("it drops nothing");
    const auto x = b.term(node.input(0)).widened();
    const auto number = [&](Value given) { return b.term(given).to(x.dtype()).through(ops::Reshape{}, Ints{}); };
    const auto in_training = number(node.input(2));
    const auto ratio = node.input(1) ? in_training * number(node.input(1)) : in_training * 0.5;
    ops::RandomUniformLike uniform;
    if (node->seed) uniform.seed = static_cast<float>(node->seed.value_or(0));
    give_up_seed(b, uniform.seed);
    const auto kept = ~(x.through(uniform) < ratio);
    const auto y = x * kept.to(x.dtype()) / (1 - ratio);
    Values results{y.to(node.input(0).dtype()), kept};
    results.resize(node.output_count());
    return results;
  }
};

/// multinomial(x) = the count of cumulative chances that are at most a uniform share of the last
struct MultinomialViaUniform {
  using emits = OpSet<ops::Cast, ops::Softmax, ops::CumSum, ops::Slice, ops::Expand, ops::RandomUniformLike, ops::Mul,
                      ops::Unsqueeze, ops::LessOrEqual, ops::ReduceSum>;
  static Replacement apply(Builder<emits>& b, Node<ops::Multinomial> draw) {
    give_up_seed(b, draw->seed);
    const auto chances = b.term(draw.input(0)).widened().through(ops::Softmax{.axis = 1});
    const auto bounds = chances.through(ops::CumSum{}, 1);
    const auto totals = bounds.slice(1, -1).through(ops::Expand{}, Ints{1, draw->sample_size});
    const auto shares = totals.through(ops::RandomUniformLike{.seed = draw->seed}) * totals;
    const auto inner_bounds = bounds.slice(1, 0, -1).unsqueeze({1});
    return (inner_bounds <= shares.unsqueeze({2})).to(draw->dtype).sum({2});
  }
};

}  // namespace opmap::rules
