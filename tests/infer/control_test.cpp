#include <functional>

#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;

namespace {

using LoopStep = std::function<Values(Builder<AnyOp>& b, const Values& carried)>;

/// A Loop whose body gives the carried values and then `stacked` more.
Values loop(Builder<AnyOp>& b, Value trips, const Values& initial, const LoopStep& step, std::size_t stacked = 0) {
  std::vector<Type> inputs{Type(i64, {}), Type(boolean, {})};
  for (const Value value : initial) inputs.push_back(value.type());
  const Body body = b.body(inputs, [&](Builder<AnyOp>& inner, const Values& in) {
    Values outputs = step(inner, Values(in.begin() + 2, in.end()));
    outputs.insert(outputs.begin(), in[1]);
    return outputs;
  });
  return b.outputs(initial.size() + stacked, ops::Loop{}, trips, none, initial, body);
}

bool is_unnamed(const Dim& dim) { return opmap::detail::newest_unnamed(dim) != 0; }

struct Fixture {
  Dim n = Dim::symbol("n");
  GraphBuilder<> b;
  Value x = b.input("x", f32, {n, 3});
  Value rows = b(ops::Gather{}, b(ops::Shape{}, x), 0);
};

}  // namespace

TEST_CASE_METHOD(Fixture, "If keeps what its branches share") {
  const Body same = b.body([&](auto& inner) { return inner(ops::Relu{}, x); });
  const Body wider = b.body([&](auto& inner) { return inner(ops::Concat{.axis = 1}, x, x); });
  const Value either = b(ops::If{}, b.input("c", boolean, {}), same, wider);
  CHECK(either.dim(0) == n);
  CHECK(is_unnamed(either.dim(1)));
  CHECK(cat(b(ops::If{}, b(ops::Less{}, rows, 0), same, wider).type()) == "f32[n,6]");
}

TEST_CASE_METHOD(Fixture, "a branch that does not fit the shapes is no error") {
  const Body fits = b.body([&](auto&) { return x; });
  const Body squeezes = b.body([&](auto& inner) { return inner(ops::Squeeze{}, x, Ints{1}); });
  CHECK(cat(b(ops::If{}, b.input("c", boolean, {}), fits, squeezes).type()) == "f32[...]");
}

TEST_CASE_METHOD(Fixture, "a Loop's types hold for every iteration") {
  const Values results = loop(
      b, rows, {x, x, x},
      [](auto& inner, const Values& in) {
        // The growth reaches the second value only in the second iteration.
        return Values{inner(ops::Concat{.axis = 0}, in[0], in[0]), in[0], in[2],
                      inner(ops::ReduceSum{}, in[2], Ints{0})};
      },
      1);
  CHECK((is_unnamed(results[0].dim(0)) && is_unnamed(results[1].dim(0))));
  CHECK_FALSE(same_shape(results[0], results[1]));
  CHECK(results[1].dim(1) == 3);
  CHECK(cat(results[2].type(), results[3].type()) == "f32[n,3]f32[n,1,3]");
  const Values inside = results[0].producer()->body(0).inputs();
  CHECK((is_unnamed(inside[2].dim(0)) && is_unnamed(inside[3].dim(0))));
  CHECK(inside[2].dim(0) != results[0].dim(0));
}

TEST_CASE_METHOD(Fixture, "carried contents and growing ranks are forgotten") {
  const Values results = loop(b, rows, {rows, x}, [](auto& inner, const Values& in) {
    return Values{inner(ops::Add{}, in[0], 1), inner(ops::Unsqueeze{}, in[1], Ints{0})};
  });
  CHECK_FALSE(results[0].type().contents.has_value());
  CHECK_FALSE(results[0].producer()->body(0).inputs()[2].type().contents.has_value());
  CHECK_FALSE(results[1].has_rank());
}

TEST_CASE_METHOD(Fixture, "a change that moves slowly through many carried values reaches them all") {
  const Values results = loop(b, rows, Values(12, x), [](auto& inner, const Values& in) {
    Values shifted{inner(ops::Concat{.axis = 0}, in[0], in[0])};
    shifted.insert(shifted.end(), in.begin(), in.end() - 1);
    return shifted;
  });
  CHECK(is_unnamed(results.back().dim(0)));
}

TEST_CASE_METHOD(Fixture, "deeply nested loops are typed in few passes") {
  int depth = 0;
  const LoopStep nest = [&](Builder<AnyOp>& inner, const Values& in) {
    return ++depth == 24 ? Values{inner(ops::Concat{.axis = 0}, in[0], in[0])} : loop(inner, rows, in, nest);
  };
  const Value result = loop(b, rows, {x}, nest)[0];
  CHECK(result.dtype() == f32);
  CHECK(detail::symbols_of(result).count() < 10000);  // each pass over a loop makes a symbol
}

TEST_CASE_METHOD(Fixture, "a sequence that a Loop fills has a length and a shape") {
  const Value empty = b(ops::SequenceEmpty{});
  const Values filled = loop(b, rows, {empty, empty}, [&](auto& inner, const Values& in) {
    const Value found = inner(ops::Cast{.to = f32}, inner(ops::NonZero{}, x));
    return Values{inner(ops::SequenceInsert{}, in[0], x), inner(ops::SequenceInsert{}, in[1], found)};
  });
  CHECK(cat(b(ops::ConcatFromSequence{.axis = 1, .new_axis = 1}, filled[0]).type()) == "f32[n,n,3]");
  const Value first = b(ops::SequenceAt{}, filled[1], 0);
  CHECK(first.dim(0) == 2);
  CHECK_FALSE(same_shape(first, b(ops::SequenceAt{}, filled[1], 1)));
}

TEST_CASE_METHOD(Fixture, "Scan stacks along its axes") {
  const Body body = b.body({Type(f32), Type(f32)}, [](auto& inner, const Values& in) {
    const Value sum = inner(ops::Add{}, in[0], in[1]);
    return Values{sum, sum};
  });
  const auto [last, all] =
      b.outputs<2>(ops::Scan{.num_scan_inputs = 1, .scan_output_axes = Ints{-1}}, b.input("s", f32, {3}), x, body);
  CHECK(cat(last.type(), all.type()) == "f32[3]f32[3,n]");
}
