#pragma once

// When a QuantizeLinear or DequantizeLinear can be LiteRT's, whose scale and zero point belong to a tensor.

#include <bit>
#include <cmath>

#include "opmap/litert/infinities.hpp"

namespace opmap::litert {

/// LiteRT's kernels do not round ties to even. Where the scale has many digits, only rounding errors decide those.
inline bool has_no_ties(Value scale) {
  constexpr int spare_digits = 12;
  const auto step = static_cast<float>(query::single_number(scale).value_or(0));
  return std::isnormal(step) && step > 0 && std::countr_zero(std::bit_cast<std::uint32_t>(step)) < spare_digits;
}

inline constexpr Limit one_scale =
    limit::where("it has one constant scale, which makes no ties", [](const AnyNode& node) {
      return node.input(1).dtype() == f32 && has_no_ties(node.input(1)) &&
             (!node.input(2) || node.input(2).is_constant());
    });

/// The nodes that quantize or dequantize an 8-bit tensor, or a transpose of it, which XNNPACK wants to be alike.
inline std::vector<AnyNode> converters_of(Value start) {
  std::vector<AnyNode> converters;
  Values alike = DTypeSet{i8, u8}.contains(start.dtype()) ? Values{start} : Values();
  for (std::size_t k = 0; k < alike.size(); ++k) {
    std::vector<AnyNode> neighbours = alike[k].users();
    std::erase_if(neighbours, [&](const AnyNode& user) { return user.input(0) != alike[k]; });
    if (const auto producer = alike[k].producer()) neighbours.push_back(*producer);
    for (const AnyNode& node : neighbours) {
      if (query::is_any<ops::QuantizeLinear, ops::DequantizeLinear, Quantize, Dequantize>(node))
        converters.push_back(node);
      if (!query::is_any<ops::Transpose, Transpose>(node)) continue;
      for (const Value side : {node.input(0), node.output()}) {
        if (!lists::is_in(alike, side)) alike.push_back(side);
      }
    }
  }
  return converters;
}

inline bool have_same_parameters(const std::vector<AnyNode>& converters) {
  const auto parameters = [](const AnyNode& node) {
    return std::pair(query::single_number(node.input(1)), node.input(2) ? query::single_number(node.input(2)) : 0);
  };
  return lists::all_of(converters, [&](const AnyNode& node) { return parameters(node) == parameters(converters[0]); });
}

/// A tensor has only one scale and zero point, and a subgraph has its own tensor for what it captures.
inline constexpr Limit own_parameters = limit::where("its input has no other scale", [](const AnyNode& node) {
  const Value x = node.input(0);
  return !x.is_constant() && !x.is_capture() && have_same_parameters(converters_of(x));
});

/// Without XNNPACK, QUANTIZE takes what overflows i32 to the lowest number.
inline constexpr Limit finite_input =
    limit::where("it reads no infinity", [](const AnyNode& node) { return !has_infinity(node.input(0)); });

inline constexpr auto constant_parameters =
    limit::all(limit::constant<"scale">, limit::constant<"zero_point">, limit::dtype<"scale">({f32}),
               limit::size<"scale">(std::nullopt, 1, 1), limit::size<"zero_point">(std::nullopt, 1, 1));

}  // namespace opmap::litert
