#pragma once

// How far a layer may be off, by what it computes.

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/verify/compare.hpp"
#include "opmap/verify/detail/slice.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::checking {

/// Tells the nodes that were made with a loss on purpose: quantized, or by an approximate rule.
class LossyRecords {
 public:
  LossyRecords(const History& history, const Strings& approximate_rules) {
    for (const Record& record : history.records()) {
      const bool is_approximate = record.step != Step::source && count_of(approximate_rules, record.name) > 0;
      const auto inherits = [&](RecordId parent) { return contains(parent); };
      lossy_.push_back(record.step == Step::quantized || is_approximate || any_of(record.parents, inherits));
    }
  }

  [[nodiscard]] bool contains(RecordId id) const { return id < lossy_.size() && lossy_[id]; }

 private:
  std::vector<bool> lossy_;
};

/// What one side of a layer does that bears on its precision.
struct Arithmetic {
  DType coarsest = DType::unknown;  ///< Among the floats that it computes.
  std::size_t roundings = 0;
  bool dequantizes = false;
  bool quantizes_inside = false;
  bool quantizes_last = false;
  bool is_lossy = false;

  Arithmetic(const Store& store, const Cone& cone, const LossyRecords* lossy = nullptr) {
    for (const ValueId output : cone.outputs) note(store.value(output).type.dtype);
    for_each_nested(store, cone.nodes, [&](const AnyNode& node) {
      for (const Value output : node.outputs()) note(output ? output.dtype() : DType::unknown);
      const bool widens_weight = node.input(0).is_constant() && node.input_count() == 1;
      if (lossy != nullptr && widens_weight) note(node.input(0).dtype());
      const bool is_last =
          &Access::store(node) == &store && node.output() && count_of(cone.outputs, node.output().id()) > 0;
      // The results of a Cast have only its input's digits, and a target without that dtype computes more of them.
      if (lossy == nullptr && is_last && node.is<ops::Cast>() && is_float(node.output().dtype()) && !widens_weight)
        note(node.input(0).dtype());
      is_lossy = is_lossy || (lossy != nullptr && lossy->contains(Access::data(node).origin));
      dequantizes = dequantizes || is_any<ops::DequantizeLinear, ops::MatMulInteger, ops::ConvInteger>(node);
      if (quantizes(node)) (is_last ? quantizes_last : quantizes_inside) = true;
    });
  }

  static bool quantizes(const AnyNode& node) {
    return is_any<ops::QuantizeLinear, ops::DynamicQuantizeLinear, ops::QLinearConv, ops::QLinearMatMul>(node);
  }

 private:
  void note(DType dtype) {
    if (!is_float(dtype)) return;
    ++roundings;
    if (default_tolerance(dtype) > default_tolerance(coarsest)) coarsest = dtype;
  }
};

/// How far a layer may be off without a fault.
struct Tolerance {
  DType coarsest = DType::unknown;
  double relative = 0;
  bool one_step = false;     ///< It gives quantized integers.
  bool is_lossy = false;     ///< It is only meant to be close.
  bool is_narrowed = false;  ///< The result's dtypes have set the bounds.

  Fill fill = Fill::random;  ///< Of generated inputs that need not be like real ones.
  bool is_generated = false;
  double least_scale = 0;
  bool ignores_nan = false;  ///< Of the reference.

  /// Unless it `may_narrow`, a result cannot excuse itself by a coarser dtype.
  Tolerance(const Arithmetic& reference, const Arithmetic& result, bool may_narrow)
      : coarsest(reference.coarsest),
        one_step(reference.quantizes_last),
        is_lossy(result.is_lossy || reference.quantizes_inside) {
    const bool quantizes = result.quantizes_inside || (result.dequantizes && !reference.dequantizes);
    const bool is_coarser = default_tolerance(result.coarsest) > default_tolerance(coarsest);
    if (is_coarser && (may_narrow || coarsest == DType::unknown)) coarsest = result.coarsest;
    is_narrowed = may_narrow && ((is_coarser && is_float(reference.coarsest)) || (quantizes && !is_lossy));
    is_lossy = is_lossy || (may_narrow && quantizes);
    relative = default_tolerance(coarsest) * std::sqrt(std::max(1.0, static_cast<double>(reference.roundings) / 16));
  }
};

/// Whether two unequal elements say the same, as far as this layer can be asked to.
inline bool counts_as_equal(double got, double expected, const Tolerance& tolerance) {
  if (tolerance.ignores_nan && std::isnan(expected)) return true;
  if (tolerance.is_generated && !std::isfinite(expected)) {
    if (tolerance.fill == Fill::with_nan) return !std::isfinite(got);
    // Where the reference overflows, or meets inf - inf, a more stable formula may give a number.
    return tolerance.fill != Fill::with_infinity || std::isnan(expected);
  }
  const bool is_coarse = tolerance.is_lossy || default_tolerance(tolerance.coarsest) > default_tolerance(f32);
  const bool are_masks = expected <= -6e4 && got <= mask_level && (std::isfinite(got) || expected < -1e30);
  const double underflow = tolerance.coarsest == f16 ? 0x1p-22 : tolerance.coarsest == f64 ? 0x1p-1020 : 0x1p-124;
  return (is_coarse && are_masks) || std::fabs(got - expected) <= underflow;
}

constexpr bool is_low_bit(DType dtype) { return dtype > bf16; }

/// The numbers in a tensor of a low-bit dtype.
inline Tensor unpacked(const Tensor& tensor) {
  const bool is_whole = DTypeSet{DType::i4, DType::u4, DType::i2, DType::u2}.contains(tensor.dtype());
  GraphBuilder<> b;
  b.output("y", b(ops::Cast{.to = is_whole ? i32 : f32}, tensor));
  return evaluate(b.finish(), {})[0];
}

/// The elements of two tensors of one shape. Those that count as equal have been made so.
struct Elements {
  std::vector<double> got;
  std::vector<double> expected;

  Elements(const Tensor& got_tensor, const Tensor& expected_tensor, const Tolerance& tolerance)
      : got(numbers_in(got_tensor)), expected(numbers_in(expected_tensor)) {
    for (std::size_t k = 0; k < got.size() && is_float(expected_tensor.dtype()); ++k) {
      if (got[k] == expected[k] || !counts_as_equal(got[k], expected[k], tolerance)) continue;
      if (std::fabs(expected[k]) > 1) expected[k] = 0;  // a mask must not set the scale
      got[k] = expected[k];
    }
  }

  static std::vector<double> numbers_in(const Tensor& tensor) {
    return (is_low_bit(tensor.dtype()) ? unpacked(tensor) : tensor).to_vector();
  }
};

/// Finds where `got` first has a NaN or an infinity that `expected` has not. No tolerance applies.
inline std::optional<Difference> new_nan_or_infinity(const Tensor& got, const Tensor& expected) {
  if (!is_float(got.dtype()) || !is_float(expected.dtype()) || got.shape() != expected.shape()) return std::nullopt;
  const std::vector<double> ours = expected.to_vector(), theirs = got.to_vector();
  for (std::size_t k = 0; k < ours.size(); ++k) {
    if (!std::isfinite(theirs[k]) && theirs[k] != ours[k] && !std::isnan(ours[k]))
      return mismatch(show_element(k, got.shape(), theirs[k], ours[k]));
  }
  return std::nullopt;
}

inline Difference measure(const Tensor& got, const Tensor& expected, const Tolerance& tolerance) {
  if (got.dtype() == expected.dtype() && is_low_bit(got.dtype()) && got != expected)
    return compare(unpacked(got), unpacked(expected));
  if (!is_float(got.dtype()) || !is_float(expected.dtype()) || got.shape() != expected.shape() || got == expected)
    return compare(got, expected);
  const Elements elements(got, expected, tolerance);
  return compare_numbers(elements.got, elements.expected, got.shape(), tolerance.least_scale);
}

}  // namespace opmap::detail::checking
