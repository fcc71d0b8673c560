#pragma once

// Fourier transforms and their windows.

#include <array>
#include <numbers>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap {
namespace rules::formula {

using FourierOps = Emits<ops::Sin, ops::Mod>;

/// [samples, parts, bins, result parts]: how much each part of a sample adds to each part of a bin.
/// Angles are reduced as integers, in units of a quarter turn / length, so they lose no digits.
inline Term fourier_table(Formula& f, const Amounts& sizes, const Term& length, bool inverse, DType dtype) {
  const auto counter = [&](std::size_t axis) {
    return with_trailing_axes(f.count_to(sizes[axis]), 3 - static_cast<std::int64_t>(axis));
  };
  const Term quarters = (counter(1) - counter(3) + 1) * length;
  const Term phase = f(ops::Mod{}, (counter(0) * (inverse ? 4 : -4) * counter(2)) + quarters, length * 4);
  return f(ops::Sin{}, phase.to(dtype) * (std::numbers::pi / 2 / length.to(dtype)));
}

/// a0, a1 and a2 of a0 - a1 cos(t) + a2 cos(2 t)
constexpr std::array<double, 3> cosine_terms(const ops::HannWindow&) { return {0.5, 0.5, 0}; }
constexpr std::array<double, 3> cosine_terms(const ops::HammingWindow& op) { return {op.alpha, op.beta, 0}; }
constexpr std::array<double, 3> cosine_terms(const ops::BlackmanWindow&) { return {0.42, 0.5, 0.08}; }

}  // namespace rules::formula

namespace rules {

/// dft(x) = x times a table of cosines and sines, for lengths of up to 8192
struct DftAsMatMul {
  using emits = formula::FourierOps;
  static Replacement apply(Builder<emits>& b, Node<ops::DFT> node) {
    using namespace formula;
    constexpr std::int64_t longest = 8192;
    Formula f(b);
    const Term given = f.of(node.input(0)).widened();
    const std::int64_t last = given.rank() - 1;
    const std::int64_t axis =
        positive_axis(node.input(2) ? node.input(2).constant().at<std::int64_t>(0) : -2, last + 1);
    const bool inverse = node->inverse != 0;
    const bool from_half = node->onesided != 0 && inverse;
    const Term length = f.scalar(node.input(1), i64, from_half ? (given.size(axis) - 1) * 2 : given.size(axis));
    if (length.known() > longest) return refuse("the table for a length above ", longest, " is too large");
    const Term distinct = (length / 2) + 1;
    const Term bins = node->onesided != 0 && !inverse ? distinct : length;
    const Term samples = node.input(1) ? at_most(given.size(axis), from_half ? distinct : length) : given.size(axis);
    const std::int64_t parts = from_half ? 1 : 2;

    Term table = fourier_table(f, {samples, given.size(last), bins, parts}, length, inverse, given.dtype());
    if (inverse) {
      Term share = 1 / length.to(given.dtype());
      if (from_half) {  // each sample stands for its mirror image too, unless it is its own
        const Term twice = f.count_to(samples) * 2;
        share = with_trailing_axes(if_else(both(twice > 0, twice < length), share * 2, share), 3);
      }
      table = table * share;
    }
    Ints swap = axis_range(0, last + 1);
    std::swap(swap[static_cast<std::size_t>(axis)], swap[static_cast<std::size_t>(last - 1)]);
    const Term x = given.slice(axis, 0, samples).transpose(swap);
    const Term y = matmul(x.merge(last - 1, last + 1), table.reshape({samples * given.size(last), bins * parts}));
    return y.reshape(joined(x.sizes(0, last - 1), {bins, parts})).transpose(swap).to(node.input(0).dtype());
  }
};

/// stft(x) = dft(the gathered frames of x, each times the window)
struct StftAsDft {
  using emits = formula::Emits<ops::DFT>;
  static Replacement apply(Builder<emits>& b, Node<ops::STFT> node) {
    using namespace formula;
    if (node.input(0).rank() != 3) return refuse("the signal must have rank 3");
    Formula f(b);
    const Term x = f.of(node.input(0)).widened();
    const Term window = f.of(node.input(2)).widened();
    const Term step = f.scalar(node.input(1), i64);
    const Term length = window ? window.size(0) : f.scalar(node.input(3), i64, x.size(1));
    const Term starts = (f.count_to(((x.size(1) - length) / step) + 1) * step).unsqueeze({1});
    const Term frames = x.gather(1, starts + f.count_to(length));
    return f(ops::DFT{.onesided = node->onesided}, window ? frames * window.unsqueeze({1}) : frames, none, f.integer(2))
        .to(node.input(0).dtype());
  }
};

/// window(n) = a0 - a1 cos(t) + a2 cos(2 t), over one turn
template <class Window>
struct WindowViaCos {
  using emits = formula::Emits<ops::Cos>;
  static Replacement apply(Builder<emits>& b, Node<Window> node) {
    using namespace formula;
    if (!is_float(node->output_datatype)) return refuse("as integers, its values depend on how cosines are rounded");
    Formula f(b);
    const DType dtype = node->output_datatype == f64 ? f64 : f32;
    const Term size = f.scalar(node.input(0), i64);
    const Term period = (size - (node->periodic != 0 ? 0 : 1)).to(dtype);
    const Term angle = f.count_to(size).to(dtype) * (2 * std::numbers::pi) / period;
    const auto [a0, a1, a2] = cosine_terms(*node);
    const Term y = a0 - (f(ops::Cos{}, angle) * a1);
    return (a2 == 0 ? y : y + (f(ops::Cos{}, angle * 2) * a2)).to(node->output_datatype);
  }
};

/// mel_weight_matrix = a triangle for each band, between edges that are evenly spaced in log(1 + hertz / 700)
struct MelWeightMatrixByDefinition {
  using emits = formula::Emits<ops::Log, ops::Exp, ops::Floor>;
  static Replacement apply(Builder<emits>& b, Node<ops::MelWeightMatrix> node) {
    using namespace formula;
    Formula f(b);
    // In f64, since the edges are rounded down to bins.
    const auto number = [&](std::size_t index) { return f.scalar(node.input(index), f64); };
    const Term edges = f.scalar(node.input(0), i64) + 2;
    const Term last_bin = f.scalar(node.input(1), i64) / 2;
    const Term low = f(ops::Log{}, 1 + (number(3) / 700));
    const Term step = (f(ops::Log{}, 1 + (number(4) / 700)) - low) / edges.to(f64);
    const Term hertz = (f(ops::Exp{}, low + (f.count_to(edges).to(f64) * step)) - 1) * 700;
    const Term edge = at_most(f(ops::Floor{}, (number(1) + 1) * hertz / number(2)), last_bin.to(f64));
    const Term peak = edge.slice(0, 1, -1);
    const Term bin = f.count_to(last_bin + 1).to(f64).unsqueeze({1});
    const Term foot = if_else(bin < peak, edge.slice(0, 0, -2), edge.slice(0, 2, axis_end));
    const Term slope = if_else(equals(peak, foot), 0, at_least((bin - foot) / (peak - foot), 0));
    return if_else(equals(bin, peak), 1, slope).to(node->output_datatype);
  }
};

}  // namespace rules
}  // namespace opmap
