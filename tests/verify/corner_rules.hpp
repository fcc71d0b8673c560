#pragma once

// A target with rules that are right on ordinary inputs, and each wrong on one kind of boundary inputs.

#include "opmap/graph/kernel.hpp"
#include "opmap/targets/core.hpp"

namespace cornered {

using namespace opmap;
using namespace opmap::ops;
using namespace opmap::patterns;

/// The identity. Its shape rule leaves a note in the record, as that of a described op may.
struct Noted {
  static constexpr Schema schema{.domain = "cornered", .name = "Noted", .inputs = {"x"}, .outputs = {"y"}};
};

}  // namespace cornered

template <>
struct opmap::Infer<cornered::Noted> {
  static void apply(const cornered::Noted&, Inference& node) {
    node.output() = node.input(0);
    const detail::RecordId origin = detail::Access::data(node.node()).origin;
    if (origin != detail::no_record)
      detail::Access::store(node.node()).context().history.edit(origin).trusted.emplace_back("its shape rule is right");
  }
};

template <>
struct opmap::Kernel<cornered::Noted> {
  static void apply(const cornered::Noted&, KernelCall& call) { call.set_output(0, call.input(0)); }
};

namespace cornered {

struct Rule {
  using emits = OpSet<Add, Sub, Mul, Div, Sqrt, Exp, Log, ReduceMean, Reshape, Noted>;
  using B = Builder<emits>;
};

/// Each of these rules says what the user has asked for, whether that bears on its fault or not.
inline void state_all_assumptions(Rule::B& b) {
  for (const Assumption assumption : all_assumptions) static_cast<void>(b.may_assume(assumption));
}

/// The tokens so far are at least one, unless the padding comes first.
struct CountDropsItsFloor : Rule {
  static constexpr auto pattern = is<Max>(named<"count">(is<CumSum>(rest<"in">)), var<"one">);
  static Replacement apply(B& b, const auto& match) {
    state_all_assumptions(b);
    return get<"count">(match);
  }
};

/// Nothing tells the -1 in an empty batch.
struct FlattenInfersASize : Rule {
  static Replacement apply(B& b, Node<Flatten> n) {
    state_all_assumptions(b);
    return b(Noted{}, b(Reshape{}, n.input(0), Ints{0, -1}));
  }
};

/// E[x^2] - E[x]^2 cancels if the mean is large.
struct NormInOnePass : Rule {
  static Replacement apply(B& b, Node<LayerNormalization> n) {
    state_all_assumptions(b);
    const Value x = n.input(0), mean = b(ReduceMean{}, x, Ints{-1});
    const Value variance = b(Sub{}, b(ReduceMean{}, b(Mul{}, x, x), Ints{-1}), b(Mul{}, mean, mean));
    return b(Mul{}, b(Div{}, b(Sub{}, x, mean), b(Sqrt{}, b(Add{}, variance, n->epsilon))), n.input(1));
  }
};

struct SoftplusSaysItOverflows : Rule {
  static Replacement apply(B& b, Node<Softplus> n) {
    b.assume("no input is large");
    return b(Log{}, b(Add{}, b(Exp{}, n.input(0)), 1));
  }
};

struct Target {
  using op_set = OpSet<Add, Sub, Mul, Div, Sqrt, Exp, Log, Max, ReduceMean, Reshape, Cast, CumSum, Noted>;
  using fusions = Rules<CountDropsItsFloor>;
};

}  // namespace cornered

namespace opmap {
template <>
struct Decomposition<ops::Flatten, cornered::Target> : Routes<cornered::FlattenInfersASize> {};
template <>
struct Decomposition<ops::LayerNormalization, cornered::Target> : Routes<cornered::NormInOnePass> {};
template <>
struct Decomposition<ops::Softplus, cornered::Target> : Routes<cornered::SoftplusSaysItOverflows> {};
}  // namespace opmap
