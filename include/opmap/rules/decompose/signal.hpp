#pragma once

// Fourier transforms and their windows.

#include <array>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

using FourierOps = JoinOps<TensorOps, ops::Sin, ops::Mod>;

/// [samples, parts, bins, result parts]: how much each part of a sample adds to each part of a bin.
/// Angles are reduced as integers, in units of a quarter turn / length, so they lose no digits.
inline TensorTerm fourier_table(Builder<FourierOps> b, const Operands& sizes, const TensorTerm& length, bool inverse,
                                DType dtype) {
  const auto counter = [&](std::size_t axis) {
    return with_trailing_axes(b.count_to(sizes[axis]), 3 - static_cast<std::int64_t>(axis));
  };
  const auto quarters = (counter(1) - counter(3) + 1) * length;
  const auto angle = (counter(0) * (inverse ? 4 : -4) * counter(2)) + quarters;
  const auto phase = angle.through(ops::Mod{}, length * 4);
  return sin(phase.to(dtype) * (std::numbers::pi / 2 / length.to(dtype)));
}

/// a0, a1 and a2 of a0 - a1 cos(t) + a2 cos(2 t)
constexpr std::array<double, 3> cosine_terms(const ops::HannWindow&) { return {0.5, 0.5, 0}; }
constexpr std::array<double, 3> cosine_terms(const ops::HammingWindow& op) { return {op.alpha, op.beta, 0}; }
constexpr std::array<double, 3> cosine_terms(const ops::BlackmanWindow&) { return {0.42, 0.5, 0.08}; }

/// dft(x) = x times a table of cosines and sines, for lengths of up to 8192
struct DftAsMatMul {
  using emits = FourierOps;
  static Replacement apply(Builder<emits>& b, Node<ops::DFT> node) {
    constexpr std::int64_t longest = 8192;
    const auto given = b.term(node.input(0)).widened();
    const std::int64_t last = given.rank() - 1;
    const std::int64_t axis =
        positive_axis(node.input(2) ? node.input(2).constant().at<std::int64_t>(0) : -2, last + 1);
    const bool inverse = node->inverse != 0;
    const bool from_half = node->onesided != 0 && inverse;
    const auto size = given.size(axis);
    const auto length = scalar_input(b.term(node.input(1)), i64, from_half ? (size - 1) * 2 : size);
    if (length.known() > longest) return refuse("the table for a length above ", longest, " is too large");
    const auto distinct = (length / 2) + 1;
    const auto bins = node->onesided != 0 && !inverse ? distinct : length;
    const auto most_samples = from_half ? distinct : length;
    const auto samples = node.input(1) ? min(size, most_samples) : size;
    const std::int64_t parts = from_half ? 1 : 2;

    auto table = fourier_table(b, {samples, given.size(last), bins, parts}, length, inverse, given.dtype());
    if (inverse) {
      auto share = 1 / length.to(given.dtype());
      if (from_half) {  // Each sample stands for its mirror image too, unless it is its own.
        const auto twice = b.count_to(samples) * 2;
        share = with_trailing_axes(where((twice > 0) & (twice < length), share * 2, share), 3);
      }
      table = table * share;
    }
    const Ints swap = swapping_axes(given.rank(), axis, last - 1);
    const auto x = given.slice(axis, 0, samples).transpose(swap);
    const auto y = matmul(x.merge(last - 1, last + 1), table.reshape({samples * given.size(last), bins * parts}));
    return y.reshape(joined(x.sizes(0, last - 1), {bins, parts})).transpose(swap).to(node.input(0).dtype());
  }
};

/// stft(x) = dft(the gathered frames of x, each times the window)
struct StftAsDft {
  using emits = JoinOps<TensorOps, ops::DFT>;
  static Replacement apply(Builder<emits>& b, Node<ops::STFT> node) {
    if (node.input(0).rank() != 3) return refuse("the signal must have rank 3");
    const auto x = b.term(node.input(0)).widened();
    const auto window = b.term(node.input(2)).widened();
    const auto step = scalar_input(b.term(node.input(1)), i64);
    const auto length = window ? window.size(0) : scalar_input(b.term(node.input(3)), i64, x.size(1));
    const auto starts = (b.count_to(((x.size(1) - length) / step) + 1) * step).unsqueeze({1});
    const auto frames = x.gather(1, starts + b.count_to(length));
    const auto weighted = window ? frames * window.unsqueeze({1}) : frames;
    return weighted.through(ops::DFT{.onesided = node->onesided}, none, b.integer(2)).to(node.input(0).dtype());
  }
};

/// window(n) = a0 - a1 cos(t) + a2 cos(2 t), over one turn
template <class Window>
struct WindowViaCos {
  using emits = JoinOps<TensorOps, ops::Cos>;
  static Replacement apply(Builder<emits>& b, Node<Window> node) {
    if (!is_float(node->output_datatype)) return refuse("as integers, its values depend on how cosines are rounded");
    const DType dtype = node->output_datatype == f64 ? f64 : f32;
    const auto size = scalar_input(b.term(node.input(0)), i64);
    const auto period = (size - (node->periodic != 0 ? 0 : 1)).to(dtype);
    const auto angle = b.count_to(size).to(dtype) * (2 * std::numbers::pi) / period;
    const auto [a0, a1, a2] = cosine_terms(*node);
    const auto y = a0 - (cos(angle) * a1);
    return (a2 == 0 ? y : y + (cos(angle * 2) * a2)).to(node->output_datatype);
  }
};

/// mel_weight_matrix = a triangle for each band, between edges that are evenly spaced in log(1 + hertz / 700)
struct MelWeightMatrixByDefinition {
  using emits = JoinOps<TensorOps, ops::Log, ops::Exp, ops::Floor>;
  static Replacement apply(Builder<emits>& b, Node<ops::MelWeightMatrix> node) {
    // In f64, since the edges are rounded down to bins.
    const auto number = [&](std::size_t index) { return scalar_input(b.term(node.input(index)), f64); };
    const auto edges = scalar_input(b.term(node.input(0)), i64) + 2;
    const auto last_bin = scalar_input(b.term(node.input(1)), i64) / 2;
    const auto low = log(1 + (number(3) / 700));
    const auto step = (log(1 + (number(4) / 700)) - low) / edges.to(f64);
    const auto hertz = (exp(low + (b.count_to(edges).to(f64) * step)) - 1) * 700;
    const auto edge = min(floor((number(1) + 1) * hertz / number(2)), last_bin.to(f64));
    const auto peak = edge.slice(0, 1, -1);
    const auto bin = b.count_to(last_bin + 1).to(f64).unsqueeze({1});
    const auto foot = where(bin < peak, edge.slice(0, 0, -2), edge.slice(0, 2));
    const auto slope = where(equal(peak, foot), 0.0, max((bin - foot) / (peak - foot), 0));
    return where(equal(bin, peak), 1, slope).to(node->output_datatype);
  }
};

}  // namespace opmap::rules
