#pragma once

// What rules ask about a value: what it holds, where it comes from and where it goes.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/graph/queries.hpp"
#include "opmap/detail/rewrite/rule_row.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail::algebra {

/// The binary digits of the magnitudes that it holds without gaps.
inline std::size_t significant_bits(DType dtype) {
  if (is_float(dtype)) return dtype == bf16 ? 8 : dtype == f16 ? 11 : dtype == f32 ? 24 : 53;
  return dtype == boolean ? 1 : bit_width(dtype) - (is_signed_integer(dtype) ? 1 : 0);
}

inline bool holds_all_of(DType wide, DType narrow) {
  if (is_float(narrow)) return wide == narrow || (is_float(wide) && bit_width(wide) > bit_width(narrow));
  const bool loses_sign = is_signed_integer(narrow) && !is_signed_integer(wide) && !is_float(wide);
  return !loses_sign && significant_bits(wide) >= significant_bits(narrow);
}

/// From here on a float's steps are a sixteenth or more, so adding such a number is a way to round.
inline double coarse_magnitude(DType dtype) {
  return std::ldexp(1.0, static_cast<int>(significant_bits(is_float(dtype) ? dtype : f64)) - 5);
}

template <class... Op>
bool comes_from(Value value) {
  return value && value.producer() && is_any<Op...>(*value.producer());
}

/// Whether every element of its result is an element of its first input.
inline bool only_moves_elements(const AnyNode& node) {
  return is_any<ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze, ops::Transpose, ops::Expand, ops::Tile,
                ops::Slice, ops::Split, ops::Gather>(node);
}

inline std::optional<double> only_number_in(const Tensor& tensor) {
  if (!is_computable(tensor.dtype()) || tensor.size() == 0) return std::nullopt;
  const std::span<const std::byte> bytes = tensor.bytes();
  const std::size_t width = bytes.size() / tensor.size();
  if (std::memcmp(bytes.data(), bytes.data() + width, bytes.size() - width) != 0) return std::nullopt;
  return tensor.at(0);
}

/// The number that all of its elements are, even if its shape is computed.
inline std::optional<double> uniform_value(Value value) {
  constexpr int max_depth = 4;
  for (int depth = 0; value && depth < max_depth; ++depth) {
    if (value.is_constant()) return only_number_in(value.constant());
    if (const auto fill = value.produced_by<ops::ConstantOfShape>()) {
      const Attributes attributes = fill->attributes();
      const AttributeValue* element = find_attribute(attributes, "value");
      return element != nullptr ? only_number_in(std::get<Tensor>(*element)) : 0.0;
    }
    const std::optional<AnyNode> node = value.producer();
    value = node && only_moves_elements(*node) ? node->input(0) : none;
  }
  return std::nullopt;
}

/// Whether one of the next few nodes downstream `hits`, on a way through nodes that `pass` the value on.
/// Where the way goes on beyond those, the answer is `if_further`.
inline bool reaches(Value start, bool (*passes)(const AnyNode&), bool (*hits)(const AnyNode&, Value),
                    bool if_further = false) {
  constexpr std::size_t max_visits = 16;
  Values found{start};
  for (std::size_t k = 0; k < std::min(found.size(), max_visits); ++k) {
    for (const AnyNode& user : found[k].users()) {
      if (hits(user, found[k])) return true;
      if (user.output() && (only_moves_elements(user) || passes(user))) found.push_back(user.output());
    }
  }
  return if_further && found.size() > max_visits;
}

/// Whether it is soon rounded or compared, so that its last digit may decide a whole step, as in floor(n / 3 * 3).
inline bool last_digit_shows(Value value) {
  const auto passes = [](const AnyNode& user) { return user.schema().elementwise || user.is<ops::Concat>(); };
  return reaches(value, passes, [](const AnyNode& user, Value) {
    return is_any<ops::Floor, ops::Ceil, ops::Round, ops::Mod, ops::Resize, ops::Range>(user) ||
           (user.schema().elementwise && user.output() && !is_float(user.output().dtype()));
  });
}

/// Whether it is cut to a whole number, at most scaled and shifted by constants, so that 3.9999998 for 4 gives 3.
inline bool is_soon_truncated(Value value) {
  const auto passes = [](const AnyNode& user) {
    return is_any<ops::Cast, ops::Neg, ops::Concat>(user) ||
           (is_any<ops::Add, ops::Sub, ops::Mul, ops::Div, ops::Min, ops::Max, ops::Clip>(user) &&
            (user.input(0).is_constant() || user.input(1).is_constant()));
  };
  return reaches(value, passes, [](const AnyNode& user, Value) {
    return is_any<ops::Floor, ops::Ceil, ops::Range>(user) ||
           (user.is<ops::Cast>() && is_integer(user.output().dtype()));
  });
}

/// Runtimes and later steps find a quantized op by the DequantizeLinear nodes that feed it.
inline bool is_dequantized(Value value) {
  if (comes_from<ops::Transpose>(value)) value = value.producer()->input(0);
  return comes_from<ops::DequantizeLinear>(value);
}

/// Whether a changed copy of a constant takes its place. A subgraph cannot see who else uses what it captures.
inline bool has_one_reader(Value value) {
  return value.use_count() == 1 && Access::data(value).role != ValueData::Role::capture;
}

inline bool is_cheap_to_change(Value value) {
  return has_one_reader(value) || value.constant().byte_size() <= caps_of(value).max_folding_growth;
}

/// A constant that takes the place of `old`, and its name too unless others go on using it.
inline Value successor_of(Builder<AnyOp>& b, Value old, Tensor tensor) {
  const Value fresh = b.constant(std::move(tensor));
  // The builder is adding to this store, so it is not const.
  if (old && has_one_reader(old)) const_cast<Store&>(Access::store(fresh)).value(fresh.id()).name = old.name();
  return fresh;
}

inline double smallest_normal(DType dtype) { return dtype == f16 ? 0x1p-14 : dtype == f64 ? 0x1p-1022 : 0x1p-126; }

inline bool has_sizes(Value value, const Shape& sizes) {
  return std::equal(sizes.begin(), sizes.end(), value.shape().begin(), value.shape().end(),
                    [&](const Dim& a, const Dim& b) { return same_size(value, a, b); });
}

template <int Number>
struct IsAll {
  bool operator()(Value value) const { return uniform_value(value) == Number; }
};

inline constexpr auto all_zeros = where(var<"e">, "all of its elements are 0", IsAll<0>());
inline constexpr auto all_ones = where(var<"e">, "all of its elements are 1", IsAll<1>());

}  // namespace opmap::detail::algebra
