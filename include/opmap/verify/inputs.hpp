#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <limits>
#include <vector>

#include "opmap/eval/detail/samples/draws.hpp"
#include "opmap/graph/graph.hpp"

namespace opmap {

/// What generated elements are like. Unless `negative` or `huge`, integers are from 0 to 3, so that they can index.
/// Floats that are `shifted` have a mean far above their deviation.
enum class Fill : std::uint8_t {
  random,
  zeros,
  ones,
  negative,
  tiny,
  huge,
  with_nan,
  with_infinity,
  small,
  identity,
  shifted
};

constexpr std::string_view to_string(Fill fill) {
  constexpr std::array names{"random", "zero",     "all-one", "negative", "tiny",   "huge",
                             "NaN",    "infinite", "small",   "identity", "shifted"};
  return names[static_cast<std::size_t>(fill)];
}

namespace detail {

inline double draw_element(Draws& draws, DType dtype, Fill fill) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  if (fill == Fill::zeros || fill == Fill::ones) return fill == Fill::ones ? 1 : 0;
  if (is_signed_integer(dtype) && fill == Fill::negative) return -std::ceil(draws.unit() * 9);
  if (is_integer(dtype) && fill == Fill::huge) {
    return std::ldexp(draws.unit() - (is_signed_integer(dtype) ? 0.5 : 0), static_cast<int>(bit_width(dtype)));
  }
  if (!is_float(dtype)) return std::floor(draws.unit() * (dtype == boolean ? 2 : 4));
  const double x = (6 * draws.unit()) - 3;
  switch (fill) {
    case Fill::negative: return -std::fabs(x);
    case Fill::small: return x * 1e-3;
    case Fill::tiny: return x * (dtype == f16 ? 1e-3 : 1e-20);
    case Fill::huge: return x * (dtype == f16 ? 1e2 : 1e4);
    case Fill::shifted: return x + (dtype == f16 || dtype == bf16 ? 30 : 1e3);
    case Fill::with_nan: return draws.unit() < 0.15 ? std::numeric_limits<double>::quiet_NaN() : x;
    case Fill::with_infinity: return draws.unit() < 0.15 ? std::copysign(infinity, x) : x;
    default: return x;
  }
}

/// Of the last two axes.
inline bool is_on_diagonal(std::size_t index, const Ints& shape) {
  const auto columns = static_cast<std::size_t>(shape.empty() ? 1 : shape.back());
  const auto rows = static_cast<std::size_t>(shape.size() < 2 ? 1 : shape[shape.size() - 2]);
  return index % columns == index / columns % rows;
}

}  // namespace detail

/// Random floats lie between -3 and 3. The same seed gives the same tensor.
inline Tensor generate_tensor(DType dtype, const Ints& shape, std::uint64_t seed = 0, Fill fill = Fill::random) {
  detail::Draws draws(seed);
  std::vector<double> elements(element_count(shape));
  for (double& element : elements) element = detail::draw_element(draws, dtype, fill);
  for (std::size_t k = 0; fill == Fill::identity && k < elements.size(); ++k)
    elements[k] = detail::is_on_diagonal(k, shape) ? 1 : 0;
  return Tensor::of(dtype, shape, elements);
}

/// One tensor for each input of a graph. Dynamic sizes get `first_size` and the numbers after it, equal names alike.
inline std::vector<Tensor> generate_inputs(const Graph<>& graph, std::uint64_t seed = 0, Fill fill = Fill::random,
                                           std::int64_t first_size = 2) {
  const detail::Symbols& symbols = detail::Access::store(graph).context().symbols;
  std::vector<std::pair<Dim, std::int64_t>> chosen;
  const auto choose = [&](const Dim& dim) {
    for (const auto& [symbol, size] : chosen) {
      if (symbols.equal(symbol, dim) || (dim.symbol_name() && symbol.symbol_name() == dim.symbol_name())) return size;
    }
    const auto [low, high] = bounds_of(dim);
    return chosen.emplace_back(dim, std::clamp(first_size + std::ssize(chosen), low, high)).second;
  };
  const auto size_of = [&](const Dim& dim) {
    DimBindings sizes;
    for (const Dim& symbol : symbols_in(dim)) sizes.emplace_back(symbol, choose(symbol));
    const auto size = substitute(dim, sizes).constant();
    return size ? *size : choose(dim);
  };
  std::vector<Tensor> tensors;
  for (const Value input : graph.inputs()) {
    Ints sizes;
    for (const Dim& dim : input.shape()) sizes.push_back(size_of(dim));
    tensors.push_back(generate_tensor(input.dtype(), sizes, (seed << 16U) + tensors.size() + 1, fill));
  }
  return tensors;
}

}  // namespace opmap
