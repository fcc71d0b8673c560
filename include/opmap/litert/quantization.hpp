#pragma once

// When a QuantizeLinear or DequantizeLinear can be LiteRT's, whose scale and zero point belong to a tensor.

#include <bit>
#include <cmath>

#include "opmap/litert/infinities.hpp"
#include "opmap/lower/integer_nodes.hpp"

namespace opmap::litert {

/// LiteRT's kernels do not round ties to even. Where the scale has many digits, only rounding errors decide those.
inline bool has_no_ties(Value scale) {
  constexpr int spare_digits = 12;
  const auto step = static_cast<float>(query::single_number(scale).value_or(0));
  return std::isnormal(step) && step > 0 && std::countr_zero(std::bit_cast<std::uint32_t>(step)) < spare_digits;
}

inline bool divides_in_f32(const AnyNode& node) {
  const auto quantize = node.as<ops::QuantizeLinear>();
  return !quantize || (*quantize)->precision == DType::unknown || (*quantize)->precision == f32;
}

inline constexpr Limit one_scale =
    limit::where("it has one constant scale, which makes no ties", [](const AnyNode& node) {
      return node.input(1).dtype() == f32 && query::is_lone_number(node.input(1)) && has_no_ties(node.input(1)) &&
             (!node.input(2) || node.input(2).is_constant()) && divides_in_f32(node);
    });

/// The nodes that quantize or dequantize an 8-bit tensor, or a transpose of it, which XNNPACK wants to be alike.
inline std::vector<AnyNode> converters_of(Value start) {
  std::vector<AnyNode> converters;
  Values alike = DTypeSet{DType::i4, i8, u8, i32}.contains(start.dtype()) ? Values{start} : Values();
  for (std::size_t k = 0; k < alike.size(); ++k) {
    std::vector<AnyNode> neighbours = alike[k].users();
    std::erase_if(neighbours, [&](const AnyNode& user) { return user.input(0) != alike[k]; });
    if (const auto producer = alike[k].producer()) neighbours.push_back(*producer);
    for (const AnyNode& node : neighbours) {
      if (query::is_half_of_pair(node)) converters.push_back(node);
      if (!query::is_any<ops::Transpose, Transpose>(node)) continue;
      for (const Value side : {node.input(0), node.output()}) {
        if (!lists::is_in(alike, side)) alike.push_back(side);
      }
    }
  }
  return converters;
}

inline bool have_same_parameters(const std::vector<AnyNode>& converters) {
  const auto is_like_first = [&](const AnyNode& node) {
    const bool is_constant = node.input(1).is_constant() && (!node.input(2) || node.input(2).is_constant());
    return is_constant && (node == converters[0] || query::parameters_of(node) == query::parameters_of(converters[0]));
  };
  return lists::all_of(converters, is_like_first);
}

/// A tensor has only one scale and zero point, and a subgraph has its own tensor for what it captures.
inline constexpr Limit own_parameters = limit::where("its input has no other scale", [](const AnyNode& node) {
  const Value x = node.input(0);
  return !x.is_constant() && !x.is_capture() && have_same_parameters(converters_of(x));
});

/// Without XNNPACK, QUANTIZE takes what overflows i32 to the lowest number.
inline constexpr Limit finite_input =
    limit::where("it reads no infinity", [](const AnyNode& node) { return !has_infinity(node.input(0)); });

}  // namespace opmap::litert
