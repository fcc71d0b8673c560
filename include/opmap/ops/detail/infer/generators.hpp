#pragma once

// Ops that make a tensor from attributes or sizes.

#include <algorithm>
#include <cmath>

#include "opmap/ops/detail/infer/contents.hpp"

namespace opmap::detail::shape_rules {

inline void infer(const ops::Constant& op, Inference& node) {
  Type& type = node.output();
  if (op.value) type = Type(*op.value);
  if (op.value_float) type = Type(f32, {});
  if (op.value_int) type = Type(i64, {});
  if (op.value_string) type = Type(DType::string, {});
  if (op.value_floats) type = Type(f32, {op.value_floats->size()});
  if (op.value_ints) type = Type(i64, {op.value_ints->size()});
  if (op.value_strings) type = Type(DType::string, {op.value_strings->size()});
  if (!type.shape || !wants_contents(node)) return;
  Ints elements = op.value_ints.value_or(Ints());
  if (op.value_int) elements = {*op.value_int};
  if (op.value && has_contents(op.value->dtype())) elements = op.value->to_vector<std::int64_t>();
  set_contents(node, Dims(elements.begin(), elements.end()));
}

inline void infer(const ops::ConstantOfShape& op, Inference& node) {
  if (op.value) require_count("'value'", op.value->size(), 1);
  node.output().dtype = op.value ? op.value->dtype() : f32;
  const std::optional<Dims> sizes = listed(node, 0);
  if (!sizes) return;
  node.output().shape = as_sizes(node, *sizes);
  if (!wants_contents(node)) return;
  set_contents(node, Dims(static_cast<std::size_t>(*product(*sizes).constant()), op.value->at<std::int64_t>(0)));
}

/// Known only if it does not depend on the precision in which a runtime computes it.
inline Dim float_range_count(const Inference& node) {
  if (node.constant(0) == nullptr || node.constant(1) == nullptr || node.constant(2) == nullptr) return Dim::unknown();
  const DType dtype = node.input(0).dtype;
  const double span = node.constant(1)->at(0) - node.constant(0)->at(0);
  const double delta = node.constant(2)->at(0);
  require_that(delta != 0, "delta must not be 0");
  const double count = std::ceil(span / delta);
  const double rough = round_to(dtype, span) / delta;
  const bool certain = count == std::ceil(rough) && count == std::ceil(round_to(dtype, rough)) && count < 1e15;
  return certain ? static_cast<std::int64_t>(std::max(count, 0.0)) : Dim::unknown();
}

inline void infer(const ops::Range&, Inference& node) {
  const Dim start = single(node, 0);
  const Dim limit = single(node, 1);
  const Dim delta = single(node, 2);
  require_that(delta != 0, "delta must not be 0");
  const Symbols& symbols = node.symbols();
  Dim count = is_float(node.input(0).dtype) ? float_range_count(node) : Dim::unknown();
  if (symbols.at_most(0, delta)) count = ceil_div(larger(symbols, limit - start, 0), delta);
  if (symbols.at_most(delta, -1)) count = ceil_div(larger(symbols, start - limit, 0), -delta);
  node.output().shape = Shape{count};
  if (!wants_contents(node)) return;
  Dims elements;
  for (std::int64_t k = 0; k < *count.constant(); ++k) elements.push_back(start + (k * delta));
  set_contents(node, std::move(elements));
}

template <OneOf<ops::EyeLike, ops::Bernoulli, ops::RandomNormalLike, ops::RandomUniformLike> Op>
void infer(const Op& op, Inference& node) {
  node.output().dtype = op.dtype.value_or(node.input(0).dtype);
  node.output().shape = OneOf<Op, ops::EyeLike> ? shape_of_rank(node, 0, 2) : node.shape(0);
}

template <OneOf<ops::RandomNormal, ops::RandomUniform> Op>
void infer(const Op& op, Inference& node) {
  node.output() = Type(op.dtype, as_sizes(node, Dims(op.shape.begin(), op.shape.end())));
}

inline void infer(const ops::Multinomial& op, Inference& node) {
  node.output() = Type(op.dtype, {shape_of_rank(node, 0, 2)[0], bounded("sample_size", op.sample_size, 0)});
}

}  // namespace opmap::detail::shape_rules
