#pragma once

// Writes a graph as the formula that a model's author wrote: `x * f(Sigmoid{}, 1.702 * x)`.

#include <vector>

#include "support/graphs.hpp"

namespace spelling {

struct Term {
  GraphBuilder<>* b;
  Value value;
};

inline Value operand(Term term) { return term.value; }
inline double operand(double number) { return number; }
inline Ints operand(const Ints& list) { return list; }
inline Tensor operand(const Tensor& tensor) { return tensor; }

template <class Op, class... More>
Term f(const Op& op, Term x, const More&... more) {
  return {x.b, (*x.b)(op, x.value, operand(more)...)};
}

inline Term number(Term like, double n) { return {like.b, like.b->constant(Tensor::scalar(like.value.dtype(), n))}; }

inline Term weights(Term like, const Ints& shape, std::uint64_t seed = 1) {
  return {like.b, like.b->constant(generate_tensor(like.value.dtype(), shape, seed))};
}

inline Term to(DType dtype, Term x) { return f(ops::Cast{.to = dtype}, x); }

inline Term operator+(Term x, Term y) { return f(ops::Add{}, x, y); }
inline Term operator-(Term x, Term y) { return f(ops::Sub{}, x, y); }
inline Term operator*(Term x, Term y) { return f(ops::Mul{}, x, y); }
inline Term operator/(Term x, Term y) { return f(ops::Div{}, x, y); }
inline Term operator+(Term x, double n) { return x + number(x, n); }
inline Term operator-(Term x, double n) { return x - number(x, n); }
inline Term operator*(Term x, double n) { return x * number(x, n); }
inline Term operator/(Term x, double n) { return x / number(x, n); }
inline Term operator+(double n, Term x) { return number(x, n) + x; }
inline Term operator-(double n, Term x) { return number(x, n) - x; }
inline Term operator*(double n, Term x) { return number(x, n) * x; }
inline Term operator/(double n, Term x) { return number(x, n) / x; }

/// A second input, "u", of the type of x.
inline Term other(Term x) { return {x.b, x.b->input("u", x.value.type())}; }

/// Makes it a further output, "kept".
inline Term kept(Term x) {
  x.b->output("kept", x.value);
  return x;
}

struct Case {
  Term (*formula)(Term x);
  const char* expected;  ///< A structure, or the words of a miss.
  opmap::Shape shape{sym("n"), 3, 8};
  DType dtype = f32;

  [[nodiscard]] Graph<> graph() const {
    GraphBuilder<> b;
    b.output("y", formula({&b, b.input("x", dtype, shape)}).value);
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
