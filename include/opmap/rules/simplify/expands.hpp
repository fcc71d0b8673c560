#pragma once

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

/// expand(x, [batch, 3, length]) = expand(x, [1, 3, 1]), where x already has those sizes
struct SimplifyExpandTarget {
  static constexpr auto pattern = is<ops::Expand, "expand">(var<"x">, var<"target">);
  static constexpr auto accuracy = Accuracy::exact;
  using emits = OpSet<ops::Expand>;

  static bool applies(const AnyNode& expand) { return !expand.input(1).is_constant() && expand.output().has_rank(); }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode expand = get<"expand">(match);
    const Value x = expand.input(0);
    if (expand.input(1).is_constant()) return refuse("its target is a constant");
    const Shape wanted = resolved_shape(expand.output());
    Ints target;
    for (std::int64_t axis = -std::ssize(wanted); axis < 0; ++axis) {
      const Dim& size = wanted[target.size()];
      const bool has_it = axis >= -x.rank() && same_size(x, x.dim(axis), size);
      if (!has_it && !size.is_constant()) return refuse("x may lack the size ", size);
      target.push_back(has_it ? 1 : *size.constant());
    }
    return b(ops::Expand{}, x, target);
  }
};

/// f(expand(x, s), u) = f(x, u), where f broadcasts x to the same shape anyway. ConstantOfShape counts as an Expand.
struct LeaveExpandToBroadcast {
  static constexpr auto pattern = any_node<"f">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& f) {
    constexpr std::size_t max_inputs = 8;
    const bool broadcasts = f.is<ops::MatMul>() || (f.schema().elementwise && f.schema().standard_index >= 0 &&
                                                    !is_any<ops::Clip, ops::PRelu>(f));
    if (!broadcasts || f.input_count() < 2 || f.input_count() > max_inputs) return false;
    return any_of(f.inputs(), comes_from<ops::Expand, ops::ConstantOfShape>);
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode f = get<"f">(match);
    if (!applies(f)) return refuse("it does not broadcast an expanded value");
    for (std::size_t slot = 0; slot < f.input_count(); ++slot) {
      Values inputs = f.inputs();
      if (const auto expand = inputs[slot].produced_by<ops::Expand>()) {
        inputs[slot] = expand->input(0);
      } else if (const auto fill = inputs[slot].produced_by<ops::ConstantOfShape>()) {
        inputs[slot] = b.constant((*fill)->value ? (*fill)->value->reshaped({}) : Tensor::scalar(f32, 0));
      } else {
        continue;
      }
      if (gives_the_same_shape(f, inputs, slot)) return b.like(f, inputs);
    }
    return refuse("the result might be smaller");
  }

  static bool gives_the_same_shape(const AnyNode& f, const Values& inputs, std::size_t slot) {
    const Value y = f.output();
    const Value expanded = f.input(slot);
    const std::int64_t matrix_axes = f.is<ops::MatMul>() ? 2 : 0;
    if (any_of(inputs, [&](Value input) { return input.rank() < matrix_axes; })) return false;
    const bool is_one_matrix = slot == 1 && inputs[1].rank() == 2;
    const bool needs_batch = matrix_axes > 0 && !is_one_matrix && has_quirk(f, Quirk::matmul_needs_batch);
    for (std::int64_t axis = -expanded.rank(); axis < 0; ++axis) {
      const auto has_size = [&](Value value, const Dim& size) {
        return axis >= -value.rank() && same_size(y, value.dim(axis), size);
      };
      if (has_size(inputs[slot], expanded.dim(axis))) continue;
      if (needs_batch && !never_zero(y, expanded.dim(axis))) return false;
      if (axis >= -matrix_axes || !any_of(inputs, [&](Value input) { return has_size(input, y.dim(axis)); }))
        return false;
    }
    return true;
  }
};

/// f(expand(x, s), c) = expand(f(x, c), s), for an elementwise f whose other inputs fit into x
struct SinkExpand {
  static constexpr auto pattern = any_node<"f">;
  static constexpr auto accuracy = Accuracy::exact;
  using emits = AnyOp;

  static bool applies(const AnyNode& f) {
    return f.schema().elementwise && f.schema().standard_index >= 0 && comes_from<ops::Expand>(f.input(0));
  }

  static Replacement apply(Builder<emits>& b, const auto& match) {
    const AnyNode f = get<"f">(match);
    if (!applies(f)) return refuse("it is no elementwise op on an Expand");
    if (f.input(0).use_count() > 1) return refuse("the expanded value is also used elsewhere");
    const DTypeSet expandable{f.input(0).dtype(), f16, f32, f64, i32, i64, boolean};
    if (b.has_quirk(Quirk::lacks_rare_dtypes) && !expandable.contains(f.output().dtype()))
      return refuse("the runtime may lack an Expand on ", f.output().dtype());
    const AnyNode expand = *f.input(0).producer();
    Values inputs = f.inputs();
    inputs[0] = expand.input(0);
    for (const Value input : inputs) {
      if (input && !broadcasts_into(input, inputs[0])) return refuse(input.label(), " is larger than what is expanded");
    }
    // An Expand to nothing hides the elements of x, on which an integer division could fail.
    if (is_integer(f.output().dtype()) && is_any<ops::Div, ops::Mod>(f)) return refuse("it may divide by zero");
    return b(ops::Expand{}, b.like(f, inputs)[0], expand.input(1));
  }
};

}  // namespace opmap::rules
