#pragma once

// Repeats some steps, in a Loop or unrolled.

#include <optional>
#include <vector>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// What one trip of a loop gives.
struct Trip {
  TensorTerms carried{};
  TensorTerms collected{};
  TensorTerm goes_on{};  ///< Omitted if the loop never stops early.
};

using TripFn = FunctionRef<Trip(const TensorTerm& index, const TensorTerms& carried)>;
using TensorLoopOps = JoinOps<TensorOps, ops::Loop>;

/// Gives the carried values after the last trip, and then the collected ones, each stacked along a new first axis.
/// Without a trip, runtimes do not know the other sizes of a stack, so the caller must reshape it.
inline TensorTerms repeat_in_loop(Builder<TensorLoopOps> b, Value trips, const TensorTerms& carried,
                                  const TripFn& trip) {
  const auto as_terms = [&](const Values& values) {
    TensorTerms all;
    for (const Value value : values) all.emplace_back(b.term(value));
    return all;
  };
  std::vector<Type> types{Type(i64, Shape()), Type(boolean, Shape())};
  for (const TensorTerm& initial : carried) types.emplace_back(initial.dtype(), initial.shape());
  Values results;
  const Body body = b.body(types, [&](auto&, const Values& inputs) {
    const Trip step = trip(b.term(inputs[0]), as_terms(Values(inputs.begin() + 2, inputs.end())));
    results.push_back(step.goes_on ? Value(step.goes_on) : inputs[1]);
    for (const Value result : joined(step.carried, step.collected)) results.push_back(result);
    return results;
  });
  const Values initial(carried.begin(), carried.end());
  return as_terms(b.outputs(results.size() - 1, ops::Loop{}, trips, Tensor::scalar(boolean, 1), initial, body));
}

/// As repeat_in_loop, with a copy of the body for each trip. It cannot stop early.
inline TensorTerms repeat_unrolled(const TensorTerm& trips, TensorTerms carried, const TripFn& trip) {
  constexpr std::int64_t most_trips = 128;
  const std::int64_t count = trips.known().value_or(0);
  if (count < 1 || count > most_trips) throw_unsupported("only a static length of 1 to ", most_trips, " is unrolled");
  std::vector<TensorTerms> stacks;
  for (std::int64_t index = 0; index < count; ++index) {
    const Trip step = trip(trips.beside(index), carried);
    carried = step.carried;
    stacks.resize(step.collected.size());
    for (std::size_t k = 0; k < stacks.size(); ++k) stacks[k].push_back(step.collected[k].unsqueeze({0}));
  }
  for (const TensorTerms& stack : stacks) carried.push_back(concat(0, stack));
  return carried;
}

/// Repeats in a Loop if the rule emits that op, and unrolled otherwise.
class Repeater {
 public:
  template <class Ops>
  explicit Repeater(const Builder<Ops>& b) {
    if constexpr (Ops::template contains<ops::Loop>) looping_.emplace(b);
  }

  TensorTerms operator()(const TensorTerm& trips, const TensorTerms& carried, const TripFn& trip) const {
    return looping_ ? repeat_in_loop(*looping_, trips, carried, trip) : repeat_unrolled(trips, carried, trip);
  }

 private:
  std::optional<Builder<TensorLoopOps>> looping_;
};

}  // namespace opmap::rules
