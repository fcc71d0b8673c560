#pragma once

// Writes a graph as the formula that a model's author wrote: `x * sigmoid(1.702 * x)`.

#include <vector>

#include "support/graphs.hpp"

namespace spelling {

using Term = opmap::Term<opmap::AnyOp>;

/// The graph of the formula that is running, which may add an input or an output.
inline GraphBuilder<>* current_graph = nullptr;

inline Term weights(const Term& like, const Ints& shape, std::uint64_t seed = 1) {
  return like.beside(generate_tensor(like.dtype(), shape, seed));
}

/// A second input, "u", of the type of x.
inline Term other(const Term& x) { return x.beside(current_graph->input("u", x.type())); }

/// Makes it a further output, "kept".
inline Term kept(const Term& x) {
  current_graph->output("kept", x);
  return x;
}

struct Case {
  Term (*formula)(Term x);
  const char* expected;  ///< A structure, or the words of a miss.
  opmap::Shape shape{sym("n"), 3, 8};
  DType dtype = f32;

  [[nodiscard]] Graph<> graph() const {
    GraphBuilder<> b;
    current_graph = &b;
    b.output("y", formula(b.term(b.input("x", dtype, shape))));
    current_graph = nullptr;
    return b.finish();
  }
};

template <class Rule>
void check_rewrites(const std::vector<Case>& cases) {
  for (const Case& each : cases) CHECK_THAT(each.graph(), RewritesTo<Rule>(each.expected));
}

template <class Rule>
void check_misses(const std::vector<Case>& cases) {
  for (const Case& each : cases) CHECK_THAT(each.graph(), DoesNotFire<Rule>(each.expected));
}

}  // namespace spelling
