#pragma once

#include <functional>
#include <string>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/repetition.hpp"

namespace opmap::rules {

using RecurrentOps = JoinOps<TensorOps, ops::Sigmoid, ops::Tanh, ops::Relu, ops::LeakyRelu, ops::ThresholdedRelu,
                             ops::Elu, ops::HardSigmoid, ops::Softsign, ops::Softplus>;

using GateFunction = std::function<TensorTerm(const TensorTerm&)>;

/// An activation by its name. If it has an alpha or a beta, it takes the first from these lists.
inline GateFunction gate_function(Builder<RecurrentOps> b, std::string name, Floats& alphas, Floats& betas) {
  for (char& letter : name) letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  const auto next = [](Floats& list, float usual) {
    if (list.empty()) return usual;
    const float first = list.front();
    list.erase(list.begin());
    return first;
  };
  const auto applying = [&](auto op) -> GateFunction { return [b, op](Value x) mutable { return b.term(op, x); }; };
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
    return [scale = next(alphas, 1), shift = next(betas, 0)](const TensorTerm& x) { return (x * scale) + shift; };
  if (name != "scaledtanh") throw_unsupported("the activation ", quote(name), " is unknown");
  if (alphas.empty() || betas.empty()) throw_unsupported("ScaledTanh needs an alpha and a beta");
  const float alpha = next(alphas, 1);
  const float beta = next(betas, 1);
  return [=](Value x) mutable { return tanh(b.term(x) * beta) * alpha; };
}

/// The weights and activations of one direction of a recurrent layer.
struct CellWeights {
  TensorTerm hidden;
  TensorTerm weights;    ///< R, transposed.
  TensorTerm bias;       ///< Rb; perhaps omitted.
  TensorTerm peepholes;  ///< Perhaps omitted.
  std::vector<GateFunction> functions;
  std::optional<float> clip;

  /// The part of x's last axis that belongs to `count` gates from `first` on.
  [[nodiscard]] TensorTerm gates(const TensorTerm& x, std::int64_t first, std::int64_t count = 1) const {
    return x.slice(x.rank() - 1, hidden * first, hidden * (first + count));
  }
  [[nodiscard]] TensorTerm activated(std::size_t function, const TensorTerm& x) const {
    return functions[function](clip ? clamped(x, -*clip, *clip) : x);
  }
};

/// From x W' + bias and the states, the next states.
using CellStep = std::function<TensorTerms(const TensorTerm& input, const TensorTerms& states)>;

struct CellKind {
  Strings activations;
  std::size_t states = 1;
  bool adds_bias_itself = false;  ///< Otherwise Rb is part of the input.
  std::function<CellStep(const CellWeights&)> step;
};

inline CellKind cell_kind(const ops::RNN&) {
  return {{"Tanh"}, 1, false, [](const CellWeights& d) -> CellStep {
            return [d](const TensorTerm& input, const TensorTerms& h) {
              return TensorTerms{d.activated(0, input + matmul(h[0], d.weights))};
            };
          }};
}

inline CellKind cell_kind(const ops::GRU& op) {
  const bool resets_last = op.linear_before_reset != 0;
  const auto step = [resets_last](const CellWeights& d) -> CellStep {
    const auto gate_weights = resets_last ? TensorTerm() : d.gates(d.weights, 0, 2);
    const auto candidate_weights = resets_last ? TensorTerm() : d.gates(d.weights, 2);
    return [=](const TensorTerm& input, const TensorTerms& states) {
      const TensorTerm& h = states[0];
      const auto recurrent = resets_last ? sum_of_any(matmul(h, d.weights), d.bias) : matmul(h, gate_weights);
      const auto open = d.activated(0, d.gates(input, 0, 2) + d.gates(recurrent, 0, 2));
      const auto update = d.gates(open, 0);
      const auto reset = d.gates(open, 1);
      const auto kept = resets_last ? reset * d.gates(recurrent, 2) : matmul(reset * h, candidate_weights);
      const auto fresh = (1 - update) * d.activated(1, d.gates(input, 2) + kept);
      return TensorTerms{fresh + (update * h)};
    };
  };
  return {{"Sigmoid", "Tanh"}, 1, resets_last, step};
}

inline CellKind cell_kind(const ops::LSTM& op) {
  const auto step = [couples = op.input_forget != 0](const CellWeights& d) -> CellStep {
    TensorTerms peepholes;
    for (std::int64_t gate = 0; d.peepholes && gate < 3; ++gate) peepholes.push_back(d.gates(d.peepholes, gate));
    return [=](const TensorTerm& input, const TensorTerms& states) {
      const auto sums = input + matmul(states[0], d.weights);
      const auto all_open = d.peepholes ? TensorTerm() : d.activated(0, d.gates(sums, 0, 3));
      const auto open = [&](std::int64_t gate, const TensorTerm& c) {
        if (all_open) return d.gates(all_open, gate);
        return d.activated(0, d.gates(sums, gate) + (peepholes[static_cast<std::size_t>(gate)] * c));
      };
      const auto admit = open(0, states[1]);
      const auto kept = (couples ? 1 - admit : open(2, states[1])) * states[1];
      const auto c = kept + (admit * d.activated(1, d.gates(sums, 3)));
      const auto emit = open(1, c);
      return TensorTerms{emit * d.functions[2](c), c};
    };
  };
  return {{"Sigmoid", "Tanh", "Tanh"}, 2, false, step};
}

/// The attributes that RNN, GRU and LSTM share.
struct RecurrenceSpec {
  CellKind kind;
  std::string direction;
  bool batch_first = false;
  std::optional<float> clip;
  std::optional<Strings> activations;
  Floats alphas;
  Floats betas;
};

template <class Op>
RecurrenceSpec recurrence_spec(const Op& op) {
  return {cell_kind(op),
          op.direction,
          op.layout != 0,
          op.clip,
          op.activations,
          op.activation_alpha.value_or(Floats()),
          op.activation_beta.value_or(Floats())};
}

/// One pass over the sequence.
struct Direction {
  CellStep step;
  TensorTerm inputs;   ///< x W' + bias, for all steps.
  TensorTerms states;  ///< The first ones, and after the run the last.
  bool reverses = false;
  TensorTerm outputs{};
};

/// Runs the directions side by side. A sequence keeps its states outside its length, so in reverse it starts at its
/// own end.
inline void run_directions(const Repeater& repeat, std::vector<Direction>& directions, const TensorTerm& lengths,
                           bool collects) {
  const auto steps = directions[0].inputs.size(0);
  const auto last_step = steps - 1;
  const auto count = std::ssize(directions[0].states);
  const auto states_of = [&](std::int64_t d, const TensorTerms& all) {
    return TensorTerms(all.begin() + (d * count), all.begin() + ((d + 1) * count));
  };
  TensorTerms initial;
  for (const Direction& direction : directions) initial = joined(initial, direction.states);
  const TensorTerms last = repeat(steps, initial, [&](const TensorTerm& k, const TensorTerms& carried) {
    Trip trip;
    for (std::int64_t d = 0; const Direction& direction : directions) {
      const auto t = direction.reverses ? last_step - k : k;
      const TensorTerms states = states_of(d++, carried);
      const TensorTerms next = direction.step(direction.inputs.gather(0, t), states);
      const auto running = lengths ? t < lengths : TensorTerm();
      if (collects) trip.collected.push_back(running ? where(running, next[0], 0) : next[0]);
      for (std::size_t s = 0; s < states.size(); ++s)
        trip.carried.push_back(running ? where(running, next[s], states[s]) : next[s]);
    }
    return trip;
  });
  for (std::int64_t d = 0; d < std::ssize(directions); ++d) {
    Direction& direction = nth(directions, d);
    if (collects) {
      const auto y =
          nth(last, std::ssize(initial) + d).reshape({steps, 1, direction.inputs.size(1), initial[0].size(1)});
      direction.outputs = direction.reverses ? y.gather(0, last_step - y.builder().count_to(steps)) : y;
    }
    direction.states = states_of(d, last);
  }
}

inline Replacement recurrent_layer(Builder<RecurrentOps> b, const AnyNode& node, RecurrenceSpec spec,
                                   const Repeater& repeat) {
  const auto input = [&](std::size_t index) -> TensorTerm { return b.term(node.input(index)).widened(); };
  const auto by_time = [&](const TensorTerm& x) { return spec.batch_first ? x.transpose({1, 0, 2}) : x; };
  const std::size_t directions = spec.direction == "bidirectional" ? 2 : 1;
  const std::size_t functions = spec.kind.activations.size();
  if (spec.activations && spec.activations->size() != directions * functions &&
      spec.activations->size() != 2 * functions)
    return refuse("it needs ", directions * functions, " activations");
  if (spec.clip && !(*spec.clip >= 0)) return refuse("clip must not be negative");
  const auto x = by_time(input(0));
  const auto lengths = node.input(4) ? input(4).to(i64).unsqueeze({1}) : TensorTerm();

  std::vector<Direction> passes;
  for (std::size_t d = 0; d < directions; ++d) {
    const auto own = [&](std::size_t index) { return node.input(index) ? input(index).gather(0, d) : TensorTerm(); };
    CellWeights direction{input(2).size(2), own(2).transpose({1, 0}), {}, own(7), {}, spec.clip};
    for (std::size_t k = 0; k < functions; ++k) {
      const std::string& name = spec.activations ? (*spec.activations)[(d * functions) + k] : spec.kind.activations[k];
      direction.functions.push_back(gate_function(b, name, spec.alphas, spec.betas));
    }
    auto inputs = matmul(x, own(1).transpose({1, 0}));
    if (const auto biases = own(3)) {
      const auto width = input(2).size(1);
      const auto bias = biases.slice(0, 0, width);
      direction.bias = biases.slice(0, width);
      inputs = inputs + (spec.kind.adds_bias_itself ? bias : bias + direction.bias);
    }
    TensorTerms initial;
    for (std::size_t s = 0; s < spec.kind.states; ++s) {
      initial.push_back(node.input(5 + s) ? input(5 + s).gather(spec.batch_first ? 1 : 0, d)
                                          : x.beside(0).expand({x.size(1), direction.hidden}));
    }
    passes.push_back({spec.kind.step(direction), inputs, initial, d == 1 || spec.direction == "reverse"});
  }
  run_directions(repeat, passes, lengths, is_used(node.output(0)));

  std::vector<TensorTerms> parts(1 + spec.kind.states);
  for (const Direction& pass : passes) {
    if (pass.outputs) parts[0].push_back(pass.outputs);
    for (std::size_t s = 1; s < parts.size(); ++s) {
      // ONNX leaves the last state of an empty sequence open; ONNX Runtime gives zeros.
      const bool may_be_empty = node.input(4 + s) && (lengths || !never_zero(x, x.dim(0)));
      auto state = pass.states[s - 1];
      if (may_be_empty) state = where((lengths ? lengths : x.size(0)) > 0, state, 0);
      parts[s].push_back(state.unsqueeze({0}));
    }
  }
  const DType dtype = node.input(0).dtype();
  Values outputs(parts.size());
  if (!parts[0].empty())
    outputs[0] = concat(1, parts[0]).transpose(spec.batch_first ? Ints{2, 0, 1, 3} : Ints()).to(dtype);
  for (std::size_t s = 1; s < parts.size(); ++s) outputs[s] = by_time(concat(0, parts[s])).to(dtype);
  return results_of(node, outputs);
}

/// rnn(x), gru(x) or lstm(x) = a Loop of the cells of its directions over x W'
template <class Layer>
struct RecurrenceAsLoop {
  using emits = JoinOps<RecurrentOps, ops::Loop>;
  static Replacement apply(Builder<emits>& b, Node<Layer> layer) {
    return recurrent_layer(b, layer, recurrence_spec(*layer), Repeater(b));
  }
};

/// rnn(x), gru(x) or lstm(x) = the cell once for each step, for a static length of up to 128
template <class Layer>
struct RecurrenceUnrolled {
  using emits = RecurrentOps;
  static Replacement apply(Builder<emits>& b, Node<Layer> layer) {
    return recurrent_layer(b, layer, recurrence_spec(*layer), Repeater(b));
  }
};

}  // namespace opmap::rules
