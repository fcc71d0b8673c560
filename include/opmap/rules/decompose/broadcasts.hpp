#pragma once

// For a target whose elementwise ops broadcast less than ONNX's do.

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// Whether an op is elementwise in several inputs. The bounds of a Clip must stay scalars.
inline bool broadcasts_its_inputs(const Schema& op) {
  return op.elementwise && !op.inputs.empty() && (op.inputs.size() > 1 || op.inputs[0].repeats()) && op.name != "Clip";
}

/// f(x, y) = f(expand(x, shape), expand(y, shape)), for an elementwise f whose result has that shape
struct BroadcastExplicitly {
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, const AnyNode& node) {
    if (!broadcasts_its_inputs(schema_with_traits(node))) return refuse("its op does not broadcast");
    const Value y = node.output();
    const auto sizes = y.has_rank() ? static_sizes(y.shape()) : std::nullopt;
    Values inputs = node.inputs();
    for (Value& x : inputs) {
      if (!x || same_shape(x, y)) continue;
      if (sizes) x = b(ops::Expand{}, x, *sizes);
      for (const Value other : sizes ? Values() : node.inputs()) {
        if (other && !broadcasts_into(other, x)) x = b(ops::Expand{}, x, b(ops::Shape{}, other));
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
    if (!broadcasts_its_inputs(schema_with_traits(node))) return refuse("its op does not broadcast");
    Values inputs = node.inputs();
    for (Value& x : inputs) {
      if (x) x = b.term(x).unsqueeze(axis_range(0, node.output().rank() - x.rank()));
    }
    if (inputs == node.inputs()) return refuse("the ranks are equal");
    return b.like(node, inputs);
  }
};

}  // namespace opmap::rules
