#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <optional>
#include <vector>

#include "opmap/eval/detail/kernels/network/gemm.hpp"
#include "opmap/eval/detail/kernels/network/operands.hpp"

namespace opmap::detail::network {

struct Activation {
  enum class Kind : std::uint8_t {
    relu,
    tanh,
    sigmoid,
    softsign,
    softplus,
    leaky_relu,
    thresholded_relu,
    elu,
    affine,
    scaled_tanh,
    hard_sigmoid,
  };

  Kind kind;
  double alpha = 1;
  double beta = 0;

  double operator()(double x) const {
    switch (kind) {
      case Kind::relu: return larger(0, x);
      case Kind::tanh: return std::tanh(x);
      case Kind::sigmoid: return sigmoid(x);
      case Kind::softsign: return x / (1 + std::fabs(x));
      case Kind::softplus: return larger(0, x) + std::log1p(std::exp(-std::fabs(x)));
      case Kind::leaky_relu: return x < 0 ? alpha * x : x;
      case Kind::thresholded_relu: return x <= alpha ? 0 : x;
      case Kind::elu: return x < 0 ? alpha * std::expm1(x) : x;
      case Kind::affine: return (alpha * x) + beta;
      case Kind::scaled_tanh: return alpha * std::tanh(beta * x);
      default: return std::clamp((alpha * x) + beta, 0.0, 1.0);
    }
  }
};

/// Each function that has an alpha or a beta takes the next one.
inline std::vector<Activation> parse_activations(const Strings& names, const Floats& alphas, const Floats& betas) {
  using Kind = Activation::Kind;
  std::vector<Activation> functions;
  auto alpha = alphas.begin(), beta = betas.begin();
  for (std::string name : names) {
    for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    Activation function{choose<Kind>("an activation", name,
                                     {"relu", "tanh", "sigmoid", "softsign", "softplus", "leakyrelu", "thresholdedrelu",
                                      "elu", "affine", "scaledtanh", "hardsigmoid"})};
    if (function.kind == Kind::leaky_relu) function.alpha = 0.01F;
    if (function.kind == Kind::hard_sigmoid) function = {function.kind, 0.2F, 0.5};
    if (function.kind == Kind::scaled_tanh && (alpha == alphas.end() || beta == betas.end())) {
      throw_invalid("ScaledTanh needs an alpha and a beta");
    }
    if (function.kind >= Kind::leaky_relu && alpha != alphas.end()) function.alpha = *alpha++;
    if (function.kind >= Kind::affine && beta != betas.end()) function.beta = *beta++;
    functions.push_back(function);
  }
  return functions;
}

/// One step of one sequence in one direction.
struct Cell {
  const KernelCall& call;
  Index size;
  Index direction;
  double clip;
  const Activation* functions;
  const double* weights;  ///< R
  const double* bias;     ///< Rb
  const double* input;    ///< x W' + Wb, gate after gate.
  double* recurrent;      ///< Room for as much.
  double* h;
  double* c;

  /// recurrent = state R' + Rb, for `count` gates from `first` on.
  void recur(const double* state, Index first, Index count) const {
    double* sums = recurrent + (first * size);
    std::copy_n(bias + (first * size), count * size, sums);
    add_product(call, {1, size, count * size, true}, state, weights + (first * size * size), sums);
  }

  [[nodiscard]] double sum(Index gate, Index k) const {
    return input[(gate * size) + k] + recurrent[(gate * size) + k];
  }
  [[nodiscard]] double f(double x) const { return functions[0](std::clamp(x, -clip, clip)); }
  [[nodiscard]] double g(double x) const { return functions[1](std::clamp(x, -clip, clip)); }
};

/// What RNN, GRU and LSTM share: directions, layouts, sequence lengths and states.
class Recurrence {
 public:
  /// `defaults` are the activations of one direction.
  template <class Op>
  Recurrence(const Op& op, KernelCall& call, Index gates, const Strings& defaults)
      : call_(&call),
        gates_(gates),
        batch_first_(op.layout != 0),
        direction_(choose<Direction>("direction", op.direction, {"forward", "reverse", "bidirectional"})),
        size_(bounded("hidden_size", op.hidden_size.value_or(input_of_rank(call, 2, 3, 3).shape()[2]))),
        clip_(op.clip ? *op.clip : infinity),
        per_direction_(std::ssize(defaults)) {
    if (!(clip_ >= 0)) throw_invalid("clip must not be negative");
    Strings twice = defaults;
    twice.insert(twice.end(), defaults.begin(), defaults.end());
    const Strings names = std::optional<Strings>(op.activations).value_or(twice);
    if (std::ssize(names) != directions() * per_direction_ && names.size() != twice.size()) {
      throw_invalid("it needs ", directions() * per_direction_, " activations, not ", names.size());
    }
    functions_ =
        parse_activations(names, op.activation_alpha.value_or(Floats()), op.activation_beta.value_or(Floats()));
  }

  [[nodiscard]] Index size() const { return size_; }
  [[nodiscard]] Index directions() const { return direction_ == Direction::both ? 2 : 1; }

  /// `step` advances a cell's states.
  void run(const std::function<void(const Cell&)>& step) const {
    KernelCall& call = *call_;
    const Reals x = read(input_of_rank(call, 0, 3, 3));
    const Index steps = x.dim(batch_first_ ? 1 : 0), batch = x.dim(batch_first_ ? 0 : 1), width = gates_ * size_;
    const Reals w = read_shaped(call, 1, {directions(), width, x.dim(2)});
    const Reals r = read_shaped(call, 2, {directions(), width, size_}),
                bias = read_shaped(call, 3, {directions(), 2 * width});
    const Reals lengths = read_shaped(call, 4, {batch}, static_cast<double>(steps));
    const Ints state_shape = batch_first_ ? Ints{batch, directions(), size_} : Ints{directions(), batch, size_};
    Reals h = read_shaped(call, 5, state_shape), c = read_shaped(call, 6, state_shape),
          recurrent = filled(call, {width});
    Reals y =
        filled(call, batch_first_ ? Ints{batch, steps, directions(), size_} : Ints{steps, directions(), batch, size_});
    for (Index d = 0; d < directions(); ++d) {
      Reals inputs = filled(call, {steps * batch, width});
      call.spend(inputs.size(), steps_per_function);
      for (Index k = 0; k < inputs.size(); k += width) std::copy_n(bias.from(2 * d * width), width, inputs.from(k));
      add_product(call, {steps * batch, x.dim(2), width, true}, x.from(0), w.from(d * width * x.dim(2)),
                  inputs.from(0));
      for (Index item = 0; item < batch; ++item) {
        const auto length = static_cast<Index>(lengths[item]);
        if (length < 0 || length > steps)
          throw_invalid("a sequence length of ", length, " is not within ", steps, " steps");
        const Index state = (batch_first_ ? (item * directions()) + d : (d * batch) + item) * size_;
        for (Index k = 0; k < length; ++k) {
          const Index t = d == 1 || direction_ == Direction::reverse ? length - 1 - k : k;
          const Index row = batch_first_ ? (item * steps) + t : (t * batch) + item;
          step({call, size_, d, clip_, functions_.data() + (d * per_direction_), r.from(d * width * size_),
                bias.from(((2 * d) + 1) * width), inputs.from(row * width), recurrent.from(0), h.from(state),
                c.from(state)});
          const Index place = batch_first_ ? (row * directions()) + d : (((t * directions()) + d) * batch) + item;
          std::copy_n(h.from(state), size_, y.from(place * size_));
        }
        // ONNX leaves the final state of an empty sequence open; ONNX Runtime gives zeros.
        if (length == 0) std::fill_n(h.from(state), size_, 0.0);
        if (length == 0) std::fill_n(c.from(state), size_, 0.0);
      }
    }
    write(call, 0, call.input(0).dtype(), y);
    write(call, 1, call.input(0).dtype(), h);
    write(call, 2, call.input(0).dtype(), c);
  }

 private:
  enum class Direction : std::uint8_t { forward, reverse, both };

  KernelCall* call_;
  Index gates_;
  bool batch_first_;
  Direction direction_;
  Index size_;
  double clip_;
  Index per_direction_;
  std::vector<Activation> functions_;
};

inline void rnn(const ops::RNN& op, KernelCall& call) {
  Recurrence(op, call, 1, {"Tanh"}).run([](const Cell& cell) {
    cell.recur(cell.h, 0, 1);
    for (Index k = 0; k < cell.size; ++k) cell.h[k] = cell.f(cell.sum(0, k));
  });
}

inline void gru(const ops::GRU& op, KernelCall& call) {
  enum Gate : std::uint8_t { update, reset, hidden };
  const Recurrence recurrence(op, call, 3, {"Sigmoid", "Tanh"});
  Reals kept = filled(call, {recurrence.size()});
  recurrence.run([&](const Cell& cell) {
    const bool reset_last = op.linear_before_reset != 0;
    cell.recur(cell.h, update, 2);
    for (Index k = 0; k < cell.size; ++k) kept[k] = reset_last ? cell.h[k] : cell.f(cell.sum(reset, k)) * cell.h[k];
    cell.recur(kept.from(0), hidden, 1);
    for (Index k = 0; k < cell.size; ++k) {
      if (reset_last) cell.recurrent[(hidden * cell.size) + k] *= cell.f(cell.sum(reset, k));
      const double z = cell.f(cell.sum(update, k));
      cell.h[k] = ((1 - z) * cell.g(cell.sum(hidden, k))) + (z * cell.h[k]);
    }
  });
}

inline void lstm(const ops::LSTM& op, KernelCall& call) {
  enum Gate : std::uint8_t { input, output, forget, candidate };
  const Recurrence recurrence(op, call, 4, {"Sigmoid", "Tanh", "Tanh"});
  const Reals peepholes = read_shaped(call, 7, {recurrence.directions(), 3 * recurrence.size()});
  const bool peeps = call.has_input(7);
  recurrence.run([&](const Cell& cell) {
    const auto open = [&](Gate gate, Index k) {
      const double peephole = peepholes[(((3 * cell.direction) + gate) * cell.size) + k];
      return cell.f(cell.sum(gate, k) + (peeps ? peephole * cell.c[k] : 0));
    };
    cell.recur(cell.h, input, 4);
    for (Index k = 0; k < cell.size; ++k) {
      const double i = open(input, k), f = op.input_forget != 0 ? 1 - i : open(forget, k);
      cell.c[k] = (f * cell.c[k]) + (i * cell.g(cell.sum(candidate, k)));
      cell.h[k] = open(output, k) * cell.functions[2](cell.c[k]);
    }
  });
}

}  // namespace opmap::detail::network

namespace opmap {

template <>
struct Kernel<ops::RNN> : detail::network::Calls<detail::network::rnn> {};
template <>
struct Kernel<ops::GRU> : detail::network::Calls<detail::network::gru> {};
template <>
struct Kernel<ops::LSTM> : detail::network::Calls<detail::network::lstm> {};

}  // namespace opmap
