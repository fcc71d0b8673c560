#include "array_support.hpp"
#include "opmap/rules/decompose/loops.hpp"
#include "opmap/rules/decompose/sequences.hpp"

namespace array_flow_tests {
namespace {

using namespace array_tests;
using namespace opmap::ops;
using namespace opmap::rules;
using opmap::Type;
using Inner = Builder<opmap::AnyOp>;

Type sequence_type() {
  Type type(f32);
  type.kind = Type::Kind::sequence;
  return type;
}

TEST_CASE("Scan becomes Loop, in either direction and along any axis") {
  for (const std::int64_t form : {0, 1, 2, 3}) {
    const Scan scan{.num_scan_inputs = 2,
                    .scan_input_axes = Ints{0, -1},
                    .scan_input_directions = Ints{form % 2, form / 2},
                    .scan_output_axes = Ints{form == 3 ? -1 : form / 2},
                    .scan_output_directions = Ints{form % 2}};
    CHECK_THAT(built([&](GraphBuilder<>& b) {
                 const Value start = b.input("start", f32, {2});
                 const Value x = b.input("x", f32, {sym("n"), 2});
                 const Value u = b.input("u", f32, {2, sym("n")});
                 const auto step = b.body({floats({2}), floats({2}), floats({2})}, [&](Inner& inner, const Values& in) {
                   const Value next = inner(Add{}, inner(Mul{}, in[0], 0.5), inner(Sub{}, in[1], in[2]));
                   return Values{next, inner(Mul{}, next, start)};
                 });
                 return b.outputs(2, scan, start, x, u, step);
               }),
               KeepsNumbers<ScanAsLoop>());
  }
  CHECK_THAT(built([](GraphBuilder<>& b) {
               const auto step =
                   b.body({floats({2, 3})}, [](Inner& inner, const Values& in) { return inner(Neg{}, in[0]); });
               return b(Scan{.num_scan_inputs = 1}, b.input("x", f32, {sym("n"), 2, 3}), step);
             }),
             KeepsNumbers<ScanAsLoop>());
}

Graph<> halving_loop(std::int64_t trips, bool may_stop, bool is_random = false) {
  return graph<f32>({3}, [&](GraphBuilder<>& b, Value x) {
    const auto step = b.body({longs({}), Type(boolean, {}), floats({3})}, [&](Inner& inner, const Values& in) {
      const Value next = inner(Add{}, inner(Mul{}, in[2], 0.5), inner(Cast{.to = f32}, in[0]));
      return Values{may_stop ? inner(Less{}, in[0], 2) : in[1], next,
                    is_random ? inner(RandomUniformLike{}, x) : in[2]};
    });
    return b.outputs(2, Loop{}, trips, Tensor::scalar(boolean, 1), x, step);
  });
}

TEST_CASE("a Loop of constant trips is unrolled") {
  CHECK_THAT(halving_loop(12, false), KeepsNumbers<LoopUnrolled>());
  CHECK_THAT(halving_loop(12, true), DoesNotFire<LoopUnrolled>("stop early"));
  CHECK_THAT(halving_loop(0, false), DoesNotFire<LoopUnrolled>("empty scan output"));
  CHECK_THAT(halving_loop(5000, false), DoesNotFire<LoopUnrolled>("4096 nodes"));
  CHECK_THAT(halving_loop(2, false, true), DoesNotFire<LoopUnrolled>("random"));
}

using Append = std::function<Value(Inner&, Value sequence, Value state, Value trip)>;
using Consume = std::function<Value(GraphBuilder<>&, Value sequence)>;

/// The final state is used before the sequence is.
Graph<> collecting_loop(const Append& append, const Consume& consume, bool starts_empty = true) {
  return graph<f32>({sym("n"), 2}, [&](GraphBuilder<>& b, Value x) {
    const auto step =
        b.body({longs({}), Type(boolean, {}), sequence_type(), x.type()}, [&](Inner& inner, const Values& in) {
          return Values{in[1], append(inner, in[2], in[3], in[0]), inner(Neg{}, in[3])};
        });
    const Value start = starts_empty ? b(SequenceEmpty{}) : b(SequenceConstruct{}, x);
    const Values results = b.outputs(2, Loop{}, 3, Tensor::scalar(boolean, 1), start, x, step);
    const Value last = b(Abs{}, results[1]);
    return Values{last, consume(b, results[0])};
  });
}

TEST_CASE("a sequence that a Loop fills and that is then concatenated becomes a scan output") {
  const Append append = [](Inner& b, Value sequence, Value state, Value) {
    return b(SequenceInsert{}, sequence, state);
  };
  const auto concat = [](std::int64_t axis, std::int64_t new_axis) -> Consume {
    return [=](GraphBuilder<>& b, Value sequence) { return b(ConcatFromSequence{axis, new_axis}, sequence); };
  };
  const std::string loop = "t0, t1 = Loop(3, 1, x, {in1; Neg(in2); in2}); y0 = Abs(t0); y1 = ";
  CHECK_THAT(collecting_loop(append, concat(0, 1)), RewritesTo<CollectAsScanOutput>(loop + "t1"));
  CHECK_THAT(collecting_loop(append, concat(-1, 1)),
             RewritesTo<CollectAsScanOutput>(loop + "Transpose<perm=[1,2,0]>(t1)"));
  CHECK_THAT(collecting_loop(append, concat(1, 0)),
             RewritesTo<CollectAsScanOutput>(loop + "Reshape(Transpose<perm=[1,0,2]>(t1), [0,6])"));

  const Append prepend = [](Inner& b, Value sequence, Value state, Value) {
    return b(SequenceInsert{}, sequence, state, 0);
  };
  const Append growing = [](Inner& b, Value sequence, Value state, Value trip) {
    return b(SequenceInsert{}, sequence, b(Slice{}, state, Ints{0}, b(Unsqueeze{}, trip, Ints{0})));
  };
  const Consume first = [](GraphBuilder<>& b, Value sequence) { return b(SequenceAt{}, sequence, 0); };
  const Consume itself = [](GraphBuilder<>&, Value sequence) { return sequence; };
  CHECK_THAT(collecting_loop(prepend, concat(0, 1)), DoesNotFire<CollectAsScanOutput>("does not just append"));
  CHECK_THAT(collecting_loop(growing, concat(0, 0)), DoesNotFire<CollectAsScanOutput>("differ in size"));
  CHECK_THAT(collecting_loop(append, first), DoesNotFire<CollectAsScanOutput>("not only concatenated"));
  CHECK_THAT(collecting_loop(append, itself), DoesNotFire<CollectAsScanOutput>("is an output"));
  CHECK_THAT(collecting_loop(append, concat(0, 1), false), DoesNotFire<CollectAsScanOutput>("starts empty"));
}

TEST_CASE("sequences whose tensors are known") {
  using Make = std::function<Value(GraphBuilder<>&, Value)>;
  const std::vector<Make> makers{
      [](GraphBuilder<>& b, Value x) { return b(SplitToSequence{.axis = 1}, x); },
      [](GraphBuilder<>& b, Value x) { return b(SplitToSequence{.axis = 1, .keepdims = 0}, x); },
      [](GraphBuilder<>& b, Value x) { return b(SplitToSequence{.axis = -1}, x, 2); },
      [](GraphBuilder<>& b, Value x) { return b(SplitToSequence{.axis = 1}, x, Ints{1, 0, 4}); },
      [](GraphBuilder<>& b, Value x) {
        const Value pair = b(SequenceConstruct{}, x, b(Neg{}, x));
        const Value three = b(SequenceInsert{}, pair, b(Abs{}, x), -1);
        return b(SequenceErase{}, b(SequenceInsert{}, three, b(Floor{}, x)), 0);
      },
      [](GraphBuilder<>& b, Value x) {
        const Value parts = b(SplitToSequence{.axis = 1}, x);
        const auto map = b.body({Type(f32), x.type()}, [](Inner& inner, const Values& in) {
          return Values{in[0], inner(Sub{}, in[0], in[1])};
        });
        return b.outputs(2, SequenceMap{}, parts, x, map)[1];
      },
  };
  for (const Make& make : makers) {
    const auto using_it = [&](const Consume& consume) {
      return graph<f32>({sym("n"), 5}, [&](GraphBuilder<>& b, Value x) { return consume(b, make(b, x)); });
    };
    for (const std::int64_t position : {0, 1, -1}) {
      CHECK_THAT(using_it([&](GraphBuilder<>& b, Value s) { return b(SequenceAt{}, s, position); }),
                 KeepsNumbers<SequenceAtAsTensor>());
    }
    CHECK_THAT(using_it([](GraphBuilder<>& b, Value s) { return b(SequenceLength{}, s); }),
               KeepsNumbers<SequenceLengthAsNumber>());
    CHECK_THAT(using_it([](GraphBuilder<>& b, Value s) { return b(ConcatFromSequence{.axis = -1}, s); }),
               KeepsNumbers<ConcatFromSequenceAsConcat>());
  }

  const auto at_computed_position = [](const opmap::Shape& shape, const Make& make) {
    return graph<f32>(shape, [&](GraphBuilder<>& b, Value x) {
      const Value sequence = make(b, x);
      return b(SequenceAt{}, sequence, b.input("i", i64, {}));
    });
  };
  CHECK_THAT(at_computed_position({2, sym("n")}, makers[1]),
             RewritesTo<SequenceAtAsTensor>("y = Gather<axis=1>(x, i)"));
  CHECK_THAT(at_computed_position({2, 5}, makers[4]), KeepsNumbers<SequenceAtAsTensor>());
  CHECK_THAT(at_computed_position({2, 5}, makers[2]), KeepsNumbers<SequenceAtAsTensor>());
  CHECK_THAT(at_computed_position({2, sym("n")}, makers[2]), KeepsNumbers<SequenceAtAsTensor>());
  CHECK_THAT(
      at_computed_position({4}, [](GraphBuilder<>& b, Value x) { return b(SplitToSequence{.keepdims = 0}, x, 1); }),
      DoesNotFire<SequenceAtAsTensor>("runtimes differ"));
  CHECK_THAT(node_of(SequenceLength{}, 1, sequence_type()), DoesNotFire<SequenceLengthAsNumber>("are not known"));
}

TEST_CASE("optionals whose content is known") {
  const auto of_optional = [](const auto& op) {
    return graph<f32>({2}, [&](GraphBuilder<>& b, Value x) { return b(op, b(Optional{}, x)); });
  };
  CHECK_THAT(of_optional(OptionalHasElement{}), RewritesTo<OptionalHasElementAsConstant>("y = 1"));
  CHECK_THAT(of_optional(OptionalGetElement{}), RewritesTo<OptionalGetElementAsNothing>("y = x"));
  CHECK_THAT(unary(OptionalGetElement{}, {2}), RewritesTo<OptionalGetElementAsNothing>("y = x"));
  CHECK_THAT(built([](GraphBuilder<>& b) { return b(OptionalHasElement{}); }),
             RewritesTo<OptionalHasElementAsConstant>("y = 0"));
  Type maybe_floats = floats({2});
  maybe_floats.kind = Type::Kind::optional_tensor;
  CHECK_THAT(node_of(OptionalHasElement{}, 1, maybe_floats), DoesNotFire<OptionalHasElementAsConstant>("only the run"));
  CHECK_THAT(node_of(OptionalGetElement{}, 1, maybe_floats), DoesNotFire<OptionalGetElementAsNothing>("not known"));
}

}  // namespace
}  // namespace array_flow_tests
