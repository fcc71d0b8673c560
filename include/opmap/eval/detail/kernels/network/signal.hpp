#pragma once

#include <algorithm>
#include <cmath>
#include <complex>
#include <limits>
#include <numbers>

#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

using Complex = std::complex<double>;
using Signal = Buffer<Complex>;

/// The unscaled discrete Fourier transform of one length, by splitting it into its prime factors.
class Fourier {
 public:
  Fourier(const KernelCall& call, Index length, bool inverse) : call_(&call) {
    call.reserve(DType::c128, {length});
    call.spend(length, 2 * steps_per_function);
    for (Index k = 0; k < length; ++k) {
      const double turns = static_cast<double>(k) / static_cast<double>(length);
      roots_.values.push_back(std::polar(1.0, (inverse ? 2 : -2) * std::numbers::pi * turns));
    }
  }

  [[nodiscard]] Signal silence() const { return {{}, std::vector<Complex>(roots_.values.size())}; }

  /// Each pass merges `factor` interleaved spectra of length `done` into one.
  void transform(Signal& x) const {
    const Index length = roots_.size();
    Signal merged = silence();
    for (Index done = 1, factor = 2; done < length; done *= factor) {
      while (length / done % factor != 0) ++factor;
      const Index spectra = length / done / factor;
      call_->spend(length, factor, steps_per_function / 2);
      for (Index k = 0; k < length; ++k) {
        const Index bin = k / spectra;
        const Complex* parts = x.from((bin % done * factor * spectra) + (k % spectra));
        Complex sum = parts[0];
        for (Index part = 1; part < factor; ++part)
          sum += parts[part * spectra] * roots_[part * bin * spectra % length];
        merged[k] = sum;
      }
      std::swap(x, merged);
    }
  }

 private:
  const KernelCall* call_;
  Signal roots_;
};

/// Input 0, whose last axis holds a real part and perhaps an imaginary one.
inline Reals read_signal(const KernelCall& call, std::size_t least_rank, std::size_t most_rank) {
  Reals x = read(input_of_rank(call, 0, least_rank, most_rank));
  if (x.shape.back() != 1 && x.shape.back() != 2) throw_invalid("the last axis of ", x.shape, " must be 1 or 2");
  return x;
}

inline Complex sample_at(const Reals& x, Index index) {
  return x.shape.back() == 1 ? Complex(x[index]) : Complex(x[2 * index], x[(2 * index) + 1]);
}

inline void set_sample(Reals& y, Index index, Complex value) {
  y[index * y.shape.back()] = value.real();
  if (y.shape.back() == 2) y[(2 * index) + 1] = value.imag();
}

inline void dft(const ops::DFT& op, KernelCall& call) {
  const Reals x = read_signal(call, 2, std::numeric_limits<std::size_t>::max());
  const std::size_t axis = checked_axis(call.has_input(2) ? read_one<Index>(call, 2) : -2, x.shape.size());
  if (axis + 1 == x.shape.size()) throw_invalid("the last axis holds the parts of a number, not a signal");
  const bool inverse = op.inverse != 0, to_half = op.onesided != 0 && !inverse, from_half = op.onesided != 0 && inverse;
  if (op.onesided != 0 && x.shape.back() != (inverse ? 2 : 1)) {
    throw_invalid("a one-sided transform needs ", inverse ? "a complex" : "a real", " input, not ", x.shape);
  }
  const Index given = x.dim(axis);
  const Index length = bounded("dft_length", call.has_input(1) ? read_one<Index>(call, 1)
                                             : from_half       ? 2 * (given - 1)
                                                               : given);
  Ints shape(x.shape.begin(), x.shape.end() - 1);
  const Lanes from(shape, axis);
  shape[axis] = to_half ? (length / 2) + 1 : length;
  const Lanes to(shape, axis);
  Reals y = filled(call, joined(shape, {from_half ? 1 : 2}));
  const Fourier fourier(call, length, inverse);
  for (Index lane = 0; lane < to.count; ++lane) {
    Signal line = fourier.silence();
    for (Index k = 0; k < std::min(given, length); ++k) line[k] = sample_at(x, from.start(lane) + (k * from.inner));
    for (Index k = (length / 2) + 1; from_half && k < length; ++k) line[k] = std::conj(line[length - k]);
    fourier.transform(line);
    for (Index k = 0; k < to.length; ++k) {
      set_sample(y, to.start(lane) + (k * to.inner), inverse ? line[k] / static_cast<double>(length) : line[k]);
    }
  }
  write(call, 0, call.input(0).dtype(), y);
}

inline void stft(const ops::STFT& op, KernelCall& call) {
  const Reals x = read_signal(call, 3, 3);
  if (op.onesided != 0 && x.dim(2) == 2) throw_invalid("a one-sided transform needs a real input, not ", x.shape);
  const Index step = bounded("frame_step", read_one<Index>(call, 1)), samples = x.dim(1);
  const Index implied = call.has_input(2) ? input_of_rank(call, 2, 1, 1).shape()[0] : samples;
  const Index length = bounded("frame_length", call.has_input(3) ? read_one<Index>(call, 3) : implied);
  if (length > samples) throw_invalid("a frame of ", length, " does not fit in ", samples, " samples");
  const Reals window = read_shaped(call, 2, {length}, 1);
  const Index frames = ((samples - length) / step) + 1, bins = op.onesided != 0 ? (length / 2) + 1 : length;
  Reals y = filled(call, {x.dim(0), frames, bins, 2});
  const Fourier fourier(call, length, false);
  Signal line = fourier.silence();
  for (Index frame = 0; frame < x.dim(0) * frames; ++frame) {
    const Index start = (frame / frames * samples) + (frame % frames * step);
    for (Index k = 0; k < length; ++k) line[k] = sample_at(x, start + k) * window[k];
    fourier.transform(line);
    for (Index k = 0; k < bins; ++k) set_sample(y, (frame * bins) + k, line[k]);
  }
  write(call, 0, call.input(0).dtype(), y);
}

/// a0 - a1 cos(t) + a2 cos(2 t), over one turn.
inline void write_cosine_window(KernelCall& call, DType dtype, bool periodic, double a0, double a1, double a2) {
  Reals y = filled(call, {read_one<Index>(call, 0)});
  call.spend(y.size(), 2 * steps_per_function);
  const auto period = static_cast<double>(periodic ? y.size() : y.size() - 1);
  for (Index k = 0; k < y.size(); ++k) {
    const double angle = 2 * std::numbers::pi * static_cast<double>(k) / period;
    y[k] = a0 - (a1 * std::cos(angle)) + (a2 * std::cos(2 * angle));
  }
  write(call, 0, dtype, y);
}

inline void hann_window(const ops::HannWindow& op, KernelCall& call) {
  write_cosine_window(call, op.output_datatype, op.periodic != 0, 0.5, 0.5, 0);
}

inline void hamming_window(const ops::HammingWindow& op, KernelCall& call) {
  write_cosine_window(call, op.output_datatype, op.periodic != 0, op.alpha, op.beta, 0);
}

inline void blackman_window(const ops::BlackmanWindow& op, KernelCall& call) {
  write_cosine_window(call, op.output_datatype, op.periodic != 0, 0.42, 0.5, 0.08);
}

inline void mel_weight_matrix(const ops::MelWeightMatrix& op, KernelCall& call) {
  const Index bands = bounded("num_mel_bins", read_one<Index>(call, 0), 0);
  const Index length = bounded("dft_length", read_one<Index>(call, 1)),
              rate = bounded("sample_rate", read_one<Index>(call, 2));
  const auto lower = read_one<double>(call, 3), upper = read_one<double>(call, 4);
  Reals y = filled(call, {(length / 2) + 1, bands});
  const auto bin_of = [&](double hertz) {
    return convert_element<Index>(std::floor(static_cast<double>(length + 1) * hertz / static_cast<double>(rate)));
  };
  if (!(lower >= 0 && lower <= upper) || bin_of(upper) >= y.dim(0)) {
    throw_invalid("the range from ", lower, " to ", upper, " Hz is not within the spectrum");
  }
  const auto mel = [](double hertz) { return 2595 * std::log10(1 + (hertz / 700)); };
  const double step = (mel(upper) - mel(lower)) / static_cast<double>(bands + 2);
  const auto edge = [&](Index k) {
    return std::min(bin_of(700 * (std::pow(10, (mel(lower) + (static_cast<double>(k) * step)) / 2595) - 1)),
                    y.dim(0) - 1);
  };
  for (Index band = 0; band < bands; ++band) {
    const Index left = edge(band), peak = edge(band + 1), right = edge(band + 2);
    for (Index bin = left + 1; bin < right; ++bin) {
      const Index foot = bin < peak ? left : right;
      y[(bin * bands) + band] = static_cast<double>(bin - foot) / static_cast<double>(peak - foot);
    }
    y[(peak * bands) + band] = 1;
  }
  write(call, 0, op.output_datatype, y);
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::DFT> : detail::network::Calls<detail::network::dft> {};
template <>
struct Kernel<ops::STFT> : detail::network::Calls<detail::network::stft> {};
template <>
struct Kernel<ops::HannWindow> : detail::network::Calls<detail::network::hann_window> {};
template <>
struct Kernel<ops::HammingWindow> : detail::network::Calls<detail::network::hamming_window> {};
template <>
struct Kernel<ops::BlackmanWindow> : detail::network::Calls<detail::network::blackman_window> {};
template <>
struct Kernel<ops::MelWeightMatrix> : detail::network::Calls<detail::network::mel_weight_matrix> {};

}  // namespace opmap
