#pragma once

// Nodes whose attributes or constant inputs leave them nothing to do.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/simplify/operands.hpp"

namespace opmap::rules {

/// dropout(x) = x, outside training or with a ratio of 0
struct RemoveDropout {
  static constexpr auto pattern = is<ops::Dropout, "dropout">(var<"x">, maybe(var<"ratio">), maybe(var<"training">));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const Value training = get<"training">(match);
    if (training && uniform_value(training) != 0 && uniform_value(get<"ratio">(match)) != 0)
      return refuse("it may be in training mode");
    return get<"x">(match);
  }
};

/// pad(x, 0) = x
struct RemoveEmptyPad {
  static constexpr auto pattern = is<ops::Pad, "pad">(var<"x">, algebra::all_zeros);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

/// f(x) = x, for a Concat, Sum, Mean, Max or Min of one input
struct RemoveVariadicOfOne {
  static constexpr auto x = var<"x">;
  static constexpr auto pattern = either(
      where(is<ops::Concat, "concat">(x), "it has one input", [](const AnyNode& n) { return n.input_count() == 1; }),
      is<ops::Sum>(x), is<ops::Mean>(x), is<ops::Max>(x), is<ops::Min>(x));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;
  static Replacement apply(Builder<emits>&, const auto& match) { return get<"x">(match); }
};

/// x[:] = x, for a forward Slice that keeps the shape
struct RemoveWholeSlice {
  static constexpr auto pattern = is<ops::Slice, "slice">(var<"x">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const AnyNode slice = get<"slice">(match);
    if (!same_shape(slice.output(), slice.input(0))) return refuse("it may change the shape");
    const Ints steps = slice.input(4) ? constant_ints(slice.input(4)) : Ints();
    if (any_of(steps, [](std::int64_t step) { return step < 0; })) return refuse("it runs backwards");
    return slice.input(0);
  }
};

/// pool(x) = x, for a maximum or an average over windows of one element
struct RemoveUnitPool {
  static constexpr auto x = var<"x">;
  static constexpr auto pattern = named<"y">(either(is<ops::MaxPool, "max">(x), is<ops::AveragePool, "average">(x),
                                                    is<ops::GlobalMaxPool>(x), is<ops::GlobalAveragePool>(x)));
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const auto has_windows = [](const auto& pool) {
      return pool && !(all_equal((*pool)->kernel_shape, 1) && all_equal((*pool)->pads.value_or(Ints()), 0));
    };
    if (has_windows(get_if<"max">(match)) || has_windows(get_if<"average">(match)))
      return refuse("its windows are larger, or padded");
    if (!same_shape(get<"y">(match), get<"x">(match))) return refuse("it may change the shape");
    return get<"x">(match);
  }
};

/// resize(x, 1) = x
struct RemoveUnitResize {
  static constexpr auto pattern = is<ops::Resize, "resize">(var<"x">);
  using emits = OpSet<>;

  static Replacement apply(Builder<emits>&, const auto& match) {
    const Node<ops::Resize> resize = get<"resize">(match);
    if (!same_shape(resize.output(), resize.input(0))) return refuse("it may change the shape");
    if (resize->coordinate_transformation_mode.starts_with("tf_")) return refuse("it crops or shifts the image");
    const Value scales = resize.input(2);
    const bool has_scales = scales && scales.dim(0) != 0;
    if (has_scales ? uniform_value(scales) != 1 : resize->keep_aspect_ratio_policy != "stretch")
      return refuse("its scale may differ from 1, although the size stays");
    return resize.input(0);
  }
};

/// rnn(x, initial state 0) = rnn(x), for RNN, GRU and LSTM
struct OmitZeroInitialState {
  static constexpr auto pattern = any_node<"rnn">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& node) { return is_any<ops::RNN, ops::GRU, ops::LSTM>(node); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    constexpr std::size_t initial_h = 5, initial_c = 6;
    const AnyNode rnn = get<"rnn">(match);
    if (!applies(rnn)) return refuse("it is not recurrent");
    Values inputs = rnn.inputs();
    for (const std::size_t state : {initial_h, initial_c}) {
      if (uniform_value(rnn.input(state)) == 0) inputs[state] = none;
    }
    if (inputs == rnn.inputs()) return refuse("no initial state is known to be zero");
    while (!inputs.back()) inputs.pop_back();
    return b.like(rnn, inputs);
  }
};

}  // namespace opmap::rules
