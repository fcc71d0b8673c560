#pragma once

// For a target whose elementwise ops broadcast less than ONNX's do.

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/lengths.hpp"

namespace opmap::rules {

/// f(x, y) = f(expand(x, shape), expand(y, shape)), for an elementwise f whose result has that shape
struct BroadcastExplicitly {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    const Value y = node.output();
    const auto sizes = y.has_rank() ? static_sizes(y.shape()) : std::nullopt;
    Values inputs = node.inputs();
    for (Value& x : inputs) {
      if (same_shape(x, y)) continue;
      if (sizes) x = b(ops::Expand{}, x, *sizes);
      for (const Value other : sizes ? Values() : node.inputs()) {
        if (!broadcasts_into(other, x)) x = b(ops::Expand{}, x, b(ops::Shape{}, other));
      }
    }
    if (inputs == node.inputs()) return refuse("nothing broadcasts");
    return b.like(node, inputs);
  }
};

/// f(x, y) = f(x, unsqueeze(y, [0, ...])), for an elementwise f, so that the ranks are equal
struct AlignRanks {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    const std::int64_t rank = node.output().rank();
    Values inputs = node.inputs();
    for (Value& x : inputs) x = x.rank() < rank ? b(ops::Unsqueeze{}, x, axis_range(0, rank - x.rank())) : x;
    if (inputs == node.inputs()) return refuse("the ranks are equal");
    return b.like(node, inputs);
  }
};

}  // namespace opmap::rules
