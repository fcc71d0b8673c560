#pragma once

// These keep the distribution. ONNX leaves the generator to the runtime, so no seed fixes the numbers across ops.

#include <bit>
#include <cmath>
#include <limits>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/helpers.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap {
namespace rules {

inline void give_up_seed(BuilderBase& b, const std::optional<float>& seed) {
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

    const Value shape = b(ops::Concat{.axis = 0}, b(ops::Shape{}, draw.input(0)), Ints{digits});
    const Value bits = b.outputs<2>(coin, b(ops::ConstantOfShape{}, shape), 0.5, Tensor::scalar(boolean, 1))[1];
    const Value terms = b(ops::Mul{}, b(ops::Cast{.to = wide}, bits), Tensor::of(wide, {digits}, weights));
    Value y = b(ops::ReduceSum{.keepdims = 0}, terms, Ints{-1});
    if (draw->low != 0 || draw->high != 1)
      y = b(ops::Add{}, b(ops::Mul{}, y, static_cast<double>(draw->high) - draw->low), draw->low);
    return cast_to(b, dtype, y);
  }
};

/// normal = mean + scale sqrt(-2 log(1 - u)) cos(2 pi v), for uniform u and v
struct RandomNormalViaUniform {
  using emits = OpSet<ops::RandomUniformLike, ops::Sub, ops::Log, ops::Mul, ops::Sqrt, ops::Cos, ops::Add, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::RandomNormalLike> draw) {
    give_up_seed(b, draw->seed);
    const auto uniform = [&](std::optional<float> seed) {
      return b(ops::RandomUniformLike{.dtype = f32, .seed = seed}, draw.input(0));
    };
    // Runtimes truncate a seed to an integer, so the second must differ by more than a fraction.
    const auto other_seed =
        draw->seed ? std::optional(std::fmod(std::fabs(draw->seed.value_or(0)), 65536.0F) + 77773) : std::nullopt;
    const Value radius = b(ops::Sqrt{}, b(ops::Mul{}, b(ops::Log{}, b(ops::Sub{}, 1, uniform(draw->seed))), -2));
    const Value turn = b(ops::Cos{}, b(ops::Mul{}, uniform(other_seed), 2 * std::numbers::pi));
    const DType dtype = draw.output().dtype();
    const Value unit = cast_to(b, dtype == f64 ? f64 : f32, b(ops::Mul{}, radius, turn));
    return cast_to(b, dtype, b(ops::Add{}, b(ops::Mul{}, unit, draw->scale), draw->mean));
  }
};

/// bernoulli(p) = uniform < p
struct BernoulliViaUniform {
  using emits = OpSet<ops::RandomUniformLike, ops::Less, ops::Cast>;
  static Replacement apply(Builder<emits>& b, Node<ops::Bernoulli> draw) {
    give_up_seed(b, draw->seed);
    const Value p = widened(b, draw.input(0));
    return cast_to(b, draw.output().dtype(), b(ops::Less{}, b(ops::RandomUniformLike{.seed = draw->seed}, p), p));
  }
};

/// dropout(x) = x kept / (1 - ratio), where kept = not (uniform < ratio), and the ratio is 0 outside training
struct DropoutViaUniform {
  using emits =
      OpSet<ops::RandomUniformLike, ops::Less, ops::Not, ops::Cast, ops::Mul, ops::Div, ops::Sub, ops::Reshape>;
  static Replacement apply(Builder<emits>& b, Node<ops::Dropout> node) {
    if (!node.input(2) || uniform_value(node.input(2)) == 0 || uniform_value(node.input(1)) == 0)
      return refuse("it drops nothing");
    const Value x = widened(b, node.input(0));
    const auto number = [&](Value given) { return b(ops::Reshape{}, cast_to(b, x.dtype(), given), Ints{}); };
    const Value in_training = number(node.input(2));
    const Value ratio =
        node.input(1) ? b(ops::Mul{}, in_training, number(node.input(1))) : b(ops::Mul{}, in_training, 0.5);
    ops::RandomUniformLike draw;
    if (node->seed) draw.seed = static_cast<float>(node->seed.value_or(0));
    give_up_seed(b, draw.seed);
    const Value kept = b(ops::Not{}, b(ops::Less{}, b(draw, x), ratio));
    const Value masked = b(ops::Mul{}, x, b(ops::Cast{.to = x.dtype()}, kept));
    Values results{cast_to(b, node.input(0).dtype(), b(ops::Div{}, masked, b(ops::Sub{}, 1, ratio))), kept};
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
    const Value bounds = b(ops::CumSum{}, b(ops::Softmax{.axis = 1}, widened(b, draw.input(0))), 1);
    const Value total = b(ops::Slice{}, bounds, Ints{-1}, Ints{std::numeric_limits<std::int64_t>::max()}, Ints{1});
    const Value totals = b(ops::Expand{}, total, Ints{1, draw->sample_size});
    const Value shares = b(ops::Mul{}, b(ops::RandomUniformLike{.seed = draw->seed}, totals), totals);
    const Value inner = b(ops::Unsqueeze{}, b(ops::Slice{}, bounds, Ints{0}, Ints{-1}, Ints{1}), Ints{1});
    const Value passed = b(ops::LessOrEqual{}, inner, b(ops::Unsqueeze{}, shares, Ints{2}));
    return b(ops::ReduceSum{.keepdims = 0}, b(ops::Cast{.to = draw->dtype}, passed), Ints{2});
  }
};

}  // namespace rules
}  // namespace opmap
