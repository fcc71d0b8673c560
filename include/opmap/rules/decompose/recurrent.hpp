#pragma once

#include <functional>
#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/formula.hpp"

namespace opmap {
namespace rules::formula {

template <class... More>
using RecurrentOps = Emits<ops::Sigmoid, ops::Tanh, ops::Relu, ops::LeakyRelu, ops::ThresholdedRelu, ops::Elu,
                           ops::HardSigmoid, ops::Softsign, ops::Softplus, More...>;

using GateFunction = std::function<Term(const Term&)>;

/// An activation by its name. If it has an alpha or a beta, it takes the first from these lists.
inline GateFunction gate_function(Formula& f, std::string name, Floats& alphas, Floats& betas) {
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  const auto next = [](Floats& list, float usual) {
    if (list.empty()) return usual;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  const auto applying = [&f](auto op) { return GateFunction([&f, op](const Term& x) { return f(op, x); }); };
  if (name == "sigmoid") return applying(ops::Sigmoid{});
  if (name == "tanh") return applying(ops::Tanh{});
  if (name == "relu") return applying(ops::Relu{});
  if (name == "softsign") return applying(ops::Softsign{});
  if (name == "softplus") return applying(ops::Softplus{});
  if (name == "leakyrelu") return applying(ops::LeakyRelu{.alpha = next(alphas, 0.01F)});
  if (name == "thresholdedrelu") return applying(ops::ThresholdedRelu{.alpha = next(alphas, 1)});
  if (name == "elu") return applying(ops::Elu{.alpha = next(alphas, 1)});
  if (name == "hardsigmoid") return applying(ops::HardSigmoid{.alpha = next(alphas, 0.2F), .beta = next(betas, 0.5F)});
  if (name == "affine")
    return [alpha = next(alphas, 1), beta = next(betas, 0)](const Term& x) { return (x * alpha) + beta; };
  if (name != "scaledtanh") throw_unsupported("the activation ", quote(name), " is unknown");
  if (alphas.empty() || betas.empty()) throw_unsupported("ScaledTanh needs an alpha and a beta");
  return
      [&f, alpha = next(alphas, 1), beta = next(betas, 1)](const Term& x) { return f(ops::Tanh{}, x * beta) * alpha; };
}

/// One direction of a recurrent layer.
struct Direction {
  Term hidden;
  Term weights;    ///< R, transposed.
  Term bias;       ///< Rb; perhaps omitted.
  Term peepholes;  ///< Perhaps omitted.
  std::vector<GateFunction> functions;
  std::optional<float> clip;

  /// The part of x's last axis that belongs to `count` gates from `first` on.
  [[nodiscard]] Term gates(const Term& x, std::int64_t first, std::int64_t count = 1) const {
    return x.slice(x.rank() - 1, hidden * first, hidden * (first + count));
  }
  [[nodiscard]] Term activated(std::size_t function, const Term& x) const {
    return functions[function](clip ? clamped(x, -*clip, *clip) : x);
  }
};

/// From x W' + bias and the states, the next states.
using CellStep = std::function<Terms(const Term& input, const Terms& states)>;

struct CellKind {
  Strings activations;
  std::size_t states = 1;
  bool adds_bias_itself = false;  ///< Otherwise Rb is part of the input.
  std::function<CellStep(const Direction&)> step;
};

inline CellKind cell_kind(const ops::RNN&) {
  return {{"Tanh"}, 1, false, [](const Direction& d) -> CellStep {
            return [d](const Term& input, const Terms& h) {
              return Terms{d.activated(0, input + matmul(h[0], d.weights))};
            };
          }};
}

inline CellKind cell_kind(const ops::GRU& op) {
  const bool resets_last = op.linear_before_reset != 0;
  const auto step = [resets_last](const Direction& d) -> CellStep {
    const Term gate_weights = resets_last ? Term() : d.gates(d.weights, 0, 2);
    const Term candidate_weights = resets_last ? Term() : d.gates(d.weights, 2);
    return [=](const Term& input, const Terms& states) {
      const Term& h = states[0];
      Term recurrent = matmul(h, resets_last ? d.weights : gate_weights);
      if (resets_last && d.bias) recurrent = recurrent + d.bias;
      const Term open = d.activated(0, d.gates(input, 0, 2) + d.gates(recurrent, 0, 2));
      const Term update = d.gates(open, 0);
      const Term reset = d.gates(open, 1);
      const Term kept = resets_last ? reset * d.gates(recurrent, 2) : matmul(reset * h, candidate_weights);
      const Term fresh = (1 - update) * d.activated(1, d.gates(input, 2) + kept);
      return Terms{fresh + (update * h)};
    };
  };
  return {{"Sigmoid", "Tanh"}, 1, resets_last, step};
}

inline CellKind cell_kind(const ops::LSTM& op) {
  const auto step = [couples = op.input_forget != 0](const Direction& d) -> CellStep {
    Terms peepholes;
    for (std::int64_t gate = 0; d.peepholes && gate < 3; ++gate) peepholes.push_back(d.gates(d.peepholes, gate));
    return [=](const Term& input, const Terms& states) {
      const Term sums = input + matmul(states[0], d.weights);
      const Term all_open = d.peepholes ? Term() : d.activated(0, d.gates(sums, 0, 3));
      const auto open = [&](std::int64_t gate, const Term& c) {
        if (all_open) return d.gates(all_open, gate);
        return d.activated(0, d.gates(sums, gate) + (peepholes[static_cast<std::size_t>(gate)] * c));
      };
      const Term admit = open(0, states[1]);
      const Term kept = (couples ? 1 - admit : open(2, states[1])) * states[1];
      const Term c = kept + (admit * d.activated(1, d.gates(sums, 3)));
      const Term emit = open(1, c);
      return Terms{emit * d.functions[2](c), c};
    };
  };
  return {{"Sigmoid", "Tanh", "Tanh"}, 2, false, step};
}

/// The attributes that RNN, GRU and LSTM share.
struct LayerSpec {
  CellKind kind;
  std::string direction;
  bool batch_first = false;
  std::optional<float> clip;
  std::optional<Strings> activations;
  Floats alphas;
  Floats betas;
};

template <class Op>
LayerSpec layer_spec(const Op& op) {
  return {cell_kind(op),
          op.direction,
          op.layout != 0,
          op.clip,
          op.activations,
          op.activation_alpha.value_or(Floats()),
          op.activation_beta.value_or(Floats())};
}

/// Runs one direction over `inputs`. Gives all of its outputs, if they are wanted, and then its last states.
/// A sequence keeps its states outside its length, so in reverse it starts at its own end.
inline Terms run_direction(Formula& f, const CellStep& step, const Term& inputs, const Terms& initial,
                           const Term& lengths, bool reverses, bool collects) {
  const Term steps = inputs.size(0);
  const Term last_step = steps - 1;
  Terms last = f.repeat(steps, initial, [&](const Term& k, const Terms& states) {
    const Term t = reverses ? last_step - k : k;
    Trip trip{step(inputs.gather(0, t), states)};
    const Term running = lengths ? t < lengths : Term();
    if (collects) trip.collected = {running ? if_else(running, trip.carried[0], 0) : trip.carried[0]};
    for (std::size_t s = 0; running && s < states.size(); ++s)
      trip.carried[s] = if_else(running, trip.carried[s], states[s]);
    return trip;
  });
  Term y;
  if (collects) {
    y = last.back().reshape({steps, 1, inputs.size(1), initial[0].size(1)});
    if (reverses) y = y.gather(0, last_step - f.count_to(steps));
    last.pop_back();
  }
  last.insert(last.begin(), y);
  return last;
}

inline Replacement recurrent_layer(Formula& f, const AnyNode& node, LayerSpec spec) {
  const auto input = [&](std::size_t index) { return f.of(node.input(index)).widened(); };
  const auto by_time = [&](const Term& x) { return spec.batch_first ? x.transpose({1, 0, 2}) : x; };
  const std::size_t directions = spec.direction == "bidirectional" ? 2 : 1;
  const std::size_t functions = spec.kind.activations.size();
  if (spec.activations && spec.activations->size() != directions * functions &&
      spec.activations->size() != 2 * functions)
    return refuse("it needs ", directions * functions, " activations");
  if (spec.clip && !(*spec.clip >= 0)) return refuse("clip must not be negative");
  const Term x = by_time(input(0));
  const Term lengths = node.input(4) ? f.of(node.input(4)).to(i64).unsqueeze({1}) : Term();

  std::vector<Terms> parts(1 + spec.kind.states);
  for (std::size_t d = 0; d < directions; ++d) {
    const auto own = [&](std::size_t index) { return node.input(index) ? input(index).gather(0, d) : Term(); };
    Direction direction{input(2).size(2), own(2).transpose({1, 0}), {}, own(7), {}, spec.clip};
    for (std::size_t k = 0; k < functions; ++k) {
      const std::string& name = spec.activations ? (*spec.activations)[(d * functions) + k] : spec.kind.activations[k];
      direction.functions.push_back(gate_function(f, name, spec.alphas, spec.betas));
    }
    Term inputs = matmul(x, own(1).transpose({1, 0}));
    if (const Term biases = own(3)) {
      const Term width = input(2).size(1);
      const Term bias = biases.slice(0, 0, width);
      direction.bias = biases.slice(0, width, axis_end);
      inputs = inputs + (spec.kind.adds_bias_itself ? bias : bias + direction.bias);
    }
    Terms initial;
    for (std::size_t s = 0; s < spec.kind.states; ++s) {
      initial.push_back(node.input(5 + s) ? input(5 + s).gather(spec.batch_first ? 1 : 0, d)
                                          : f.zeros(x.dtype(), {x.size(1), direction.hidden}));
    }
    const Terms results = run_direction(f, spec.kind.step(direction), inputs, initial, lengths,
                                        d == 1 || spec.direction == "reverse", is_used(node.output(0)));
    if (results[0]) parts[0].push_back(results[0]);
    for (std::size_t s = 1; s < parts.size(); ++s) {
      // ONNX leaves the last state of an empty sequence open; ONNX Runtime gives zeros.
      const bool may_be_empty = node.input(4 + s) && (lengths || !never_zero(x, x.dim(0)));
      const Term state = may_be_empty ? if_else((lengths ? lengths : x.size(0)) > 0, results[s], 0) : results[s];
      parts[s].push_back(state.unsqueeze({0}));
    }
  }
  Terms outputs(parts.size());
  if (!parts[0].empty()) outputs[0] = concat(1, parts[0]).transpose(spec.batch_first ? Ints{2, 0, 1, 3} : Ints());
  for (std::size_t s = 1; s < parts.size(); ++s) outputs[s] = by_time(concat(0, parts[s]));
  for (Term& output : outputs) output = output ? output.to(node.input(0).dtype()) : output;
  return results_of(node, outputs);
}

}  // namespace rules::formula

namespace rules {

/// rnn(x), gru(x) or lstm(x) = a Loop of the cell over x W', for each direction
template <class Layer>
struct RecurrenceAsLoop {
  using emits = formula::RecurrentOps<ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<Layer> layer) {
    formula::Formula f(b);
    return formula::recurrent_layer(f, layer, formula::layer_spec(*layer));
  }
};

/// rnn(x), gru(x) or lstm(x) = the cell once for each step, for a static length of up to 128
template <class Layer>
struct RecurrenceUnrolled {
  using emits = formula::RecurrentOps<>;
  static Replacement apply(Builder<emits>& b, Node<Layer> layer) {
    formula::Formula f(b);
    return formula::recurrent_layer(f, layer, formula::layer_spec(*layer));
  }
};

}  // namespace rules
}  // namespace opmap
