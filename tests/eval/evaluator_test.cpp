#include "opmap/eval/detail/evaluator.hpp"

#include <optional>

#include "eval/run_op.hpp"
#include "opmap/eval/detail/kernels/reshape.hpp"
#include "opmap/eval/detail/kernels/support/table.hpp"

using namespace opmap;
using namespace opmap::test;

namespace evaluator_test {
struct Square {
  static constexpr Schema schema{.domain = "test", .name = "Square", .inputs = {"x"}, .outputs = {"y"}};
};
struct CountElements {
  static constexpr Schema schema{.domain = "test", .name = "CountElements", .inputs = {"x"}, .outputs = {"y"}};
};
struct LastColumn {
  static constexpr Schema schema{.domain = "test", .name = "LastColumn", .inputs = {"x"}, .outputs = {"y"}};
};
struct Mystery {
  static constexpr Schema schema{.domain = "test", .name = "Mystery", .inputs = {"x"}, .outputs = {"y"}};
};
}  // namespace evaluator_test

using namespace evaluator_test;

template <>
struct opmap::Decomposition<Square> {
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<Square> node) { return b(ops::Mul{}, node.input(0), node.input(0)); }
};

template <>
struct opmap::Decomposition<LastColumn> {
  using emits = OpSet<ops::Gather>;
  static Replacement apply(Builder<emits>& b, Node<LastColumn> node) {
    return b(ops::Gather{.axis = node.input(0).rank() - 1}, node.input(0), -1);
  }
};

template <>
struct opmap::Kernel<CountElements> {
  static void apply(const CountElements& /*op*/, KernelCall& call) {
    call.set_output(0, ints({std::ssize(call.input(0))}));
  }
};

namespace {

template <class Action>
std::string failure_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return (error.kind() == Error::Kind::invalid ? "invalid: " : "unsupported: ") + std::string(error.what());
  }
  return "none";
}

/// Adds `step`, a capture, to a total `trips` times, and collects every total.
Graph<> summing_loop() {
  GraphBuilder<> b;
  const Value trips = b.input("trips", i64, {});
  const Value step = b.input("step", f32, {Dim::symbol("n")});
  const Body body = b.body({Type(i64, {}), Type(boolean, {}), step.type()}, [&](auto& inner, const Values& in) {
    const Value total = inner(ops::Add{}, in[2], step);
    return Values{in[1], total, total};
  });
  const auto [total, totals] = b.outputs<2>(ops::Loop{}, trips, none, step, body);
  b.output("total", total);
  b.output("totals", totals);
  return b.finish();
}

}  // namespace

TEST_CASE("inputs must fit their declared types") {
  const Dim n = Dim::symbol("n");
  GraphBuilder<> b;
  const Value x = b.input("x", f32, {n, 2});
  const Value y = b.input("y", f32, {n});
  b.input("z", f32, {n + 1});
  b.output("x_again", x);
  b.output("y_again", y);
  const auto failure = [&](const std::vector<Tensor>& inputs) {
    return failure_of([&] { evaluate(b.finish(), inputs); });
  };
  CHECK(failure({zeros({3, 2}), zeros({3}), zeros({4})}) == "none");
  CHECK(failure({zeros({3, 2})}) == "invalid: input 'y' is missing");
  CHECK(failure({zeros({3, 1})}) == "invalid: input 'x' must be f32[n,2], not f32[3,1]");
  CHECK(failure({zeros({3, 2}, f64)}) == "invalid: input 'x' must be f32[n,2], not f64[3,2]");
  CHECK(failure({zeros({3, 2}), zeros({4}), zeros({4})}) ==
        "invalid: axis 0 of input 'y' is 4, but n is 3 by the other sizes");
  CHECK_THAT(failure({zeros({3, 2}), zeros({3}), zeros({3})}), ContainsSubstring("invalid: axis 0 of input 'z' is 3"));
  CHECK(failure(std::vector<Tensor>(4)) == "invalid: the graph has 3 inputs, not 4");
}

TEST_CASE("a failure while running names the node") {
  CHECK(failure_of([] { run(ops::Gather{}, {ints({1}), ints({1})}); }) ==
        "unsupported: Gather 'Gather_0': index 1 is out of range for a size of 1");
}

TEST_CASE("a custom op runs by its kernel, or else by its reference decomposition") {
  CHECK(run(CountElements{}, {zeros({2, 3})}) == ints({6}));
  CHECK(run(Square{}, {floats({3, -4})}) == floats({9, 16}));
  CHECK(run(LastColumn{}, {ints({1, 2, 3, 4}).reshaped({2, 2})}) == ints({2, 4}));
  CHECK_THROWS_WITH(run(Mystery{}, {ints({1})}), ContainsSubstring("no kernel and no reference decomposition"));
}

TEST_CASE("a program may bring only some kernels") {
  const detail::KernelLookup lookup = [](detail::OpId id) {
    return detail::find_kernel_among(OpSet<ops::Shape>(), id);
  };
  GraphBuilder<> b;
  const Value shape = b(ops::Shape{}, b.input("x", Type(f32)));
  b.output("shape", shape);
  const auto run_so_far = [&] {
    return detail::Evaluator(lookup, detail::standard_folding(), {}, {}).run_graph(b.finish(), {zeros({2, 3})});
  };
  CHECK(run_so_far()[0] == ints({2, 3}));
  b.output("negated", b(ops::Neg{}, shape));
  CHECK_THROWS_WITH(run_so_far(), ContainsSubstring("Neg 'Neg_1': it has no kernel"));
}

TEST_CASE("memory is freed after its last use, and bounded") {
  GraphBuilder<> b;
  Values chain{b.input("x", f32, {100})};
  for (int k = 0; k < 10; ++k) chain.push_back(b(ops::Neg{}, chain.back()));
  b.output("y", chain.back());
  CHECK(evaluate(with_caps(b.finish(), {.max_memory = 800}), {zeros({100})})[0] == zeros({100}));
  b.output("sum", b(ops::Sum{}, chain));
  CHECK_THROWS_WITH(evaluate(with_caps(b.finish(), {.max_memory = 800}), {zeros({100})}),
                    ContainsSubstring("over the limit of 800"));

  const Tensor vast = ints({1 << 20, 1 << 20});
  const auto over = ContainsSubstring("over the limit");
  CHECK_THROWS_WITH(run(ops::ConstantOfShape{}, {vast}), over);
  CHECK_THROWS_WITH(run(ops::Expand{}, {Tensor::of_strings({}, {"a"}), vast}), over);
  CHECK_THROWS_WITH(run(ops::Tile{}, {zeros({1, 1}), vast}), over);
  CHECK_THROWS_WITH(run(ops::Add{}, {zeros({100, 1}), zeros({100})}, {.max_memory = 1000}), over);
}

TEST_CASE("loops read captures, and are bounded") {
  const auto loop = [](double trips, const Caps& caps = {}) {
    return evaluate(with_caps(summing_loop(), caps), {Tensor::scalar(i64, trips), floats({1, 10})});
  };
  CHECK(loop(2) == std::vector{floats({3, 30}), floats({2, 20, 3, 30}).reshaped({2, 2})});
  CHECK(loop(0) == std::vector{floats({1, 10}), zeros({0, 2})});
  CHECK(loop(5, {.max_loop_trips = 5})[0] == floats({6, 60}));
  CHECK_THROWS_WITH(loop(6, {.max_loop_trips = 5}), ContainsSubstring("limit of 5 trips"));
  CHECK_THROWS_WITH(loop(1e9, {.max_memory = 10000}), ContainsSubstring("over the limit"));
}

TEST_CASE("a loop's body may take its trip number as a list, and may end the loop") {
  GraphBuilder<> b;
  const Body body = b.body({Type(i64, {1}), Type(boolean, {})},
                           [](auto& inner, const Values& in) { return Values{inner(ops::Less{}, in[0], 2), in[0]}; });
  b.output("trips", b(ops::Loop{}, none, Tensor::scalar(boolean, 1), body));
  CHECK(evaluate(b.finish(), {})[0] == ints({0, 1, 2}).reshaped({3, 1}));
  b.output("without_condition", b(ops::Loop{}, Tensor::scalar(i64, 5), none, body));
  CHECK_THROWS_WITH(evaluate(b.finish(), {}), ContainsSubstring("runtimes differ"));
}

TEST_CASE("If runs only the branch that it takes") {
  GraphBuilder<> b;
  const Value condition = b.input("condition", boolean, {});
  const Value x = b.input("x", i64, {1});
  const Body same = b.body([&](auto&) { return x; });
  const Body broken = b.body([&](auto& inner) { return inner(ops::Div{}, x, 0); });
  b.output("y", b(ops::If{}, condition, same, broken));
  CHECK(evaluate(b.finish(), {Tensor::scalar(boolean, 1), ints({7})})[0] == ints({7}));
  CHECK_THROWS_WITH(evaluate(b.finish(), {Tensor::scalar(boolean, 0), ints({7})}),
                    "If 'If_0': Div 'Div_1': integer division by zero");
}

TEST_CASE("Scan goes along any axis, in either direction") {
  GraphBuilder<> b;
  const Value x = b.input("x", i64, {2, 3});
  const Body body = b.body({Type(i64, {2}), Type(i64, {2})}, [](auto& inner, const Values& in) {
    const Value total = inner(ops::Add{}, in[0], in[1]);
    return Values{total, total};
  });
  const ops::Scan from_the_right{1, Ints{-1}, Ints{1}, Ints{1}, Ints{1}};
  b.output("totals", b.outputs<2>(from_the_right, Ints{0, 0}, x, body)[1]);
  CHECK(evaluate(b.finish(), {ints({1, 2, 3, 4, 5, 6}).reshaped({2, 3})})[0] ==
        ints({6, 5, 3, 15, 11, 6}).reshaped({2, 3}));
}

TEST_CASE("sequences are values: changing one leaves the original") {
  GraphBuilder<> b;
  const Value parts = b(ops::SplitToSequence{}, b.input("x", i64, {5}), Tensor::scalar(i64, 2));
  const Value changed = b(ops::SequenceInsert{}, b(ops::SequenceErase{}, parts), Ints{9}, Tensor::scalar(i64, -2));
  const Body negate = b.body({Type(i64)}, [](auto& inner, const Values& in) { return inner(ops::Neg{}, in[0]); });
  b.output("changed", b(ops::ConcatFromSequence{}, b(ops::SequenceMap{}, changed, negate)));
  b.output("last", b(ops::SequenceAt{}, b(ops::OptionalGetElement{}, b(ops::Optional{}, parts)), -1));
  CHECK(evaluate(b.finish(), {ints({1, 2, 3, 4, 5})}) == std::vector{ints({-9, -1, -2, -3, -4}), ints({5})});
  b.output("parts", parts);
  CHECK_THROWS_WITH(evaluate(b.finish(), {zeros({5}, i64)}), "output 'parts' is not a tensor");
}

TEST_CASE("the observer hears of each node of the main graph") {
  Strings heard;
  const auto observer = [&](const AnyNode& node, const std::vector<Tensor>& results, double) {
    heard.push_back(detail::cat(node.op_name(), results));
  };
  evaluate(summing_loop(), {Tensor::scalar(i64, 3), floats({1})}, {.observer = observer});
  CHECK(heard == Strings{"Loop[[4],f32[3,1]]"});
}

TEST_CASE("random ops repeat with the seed, and differ between nodes") {
  GraphBuilder<> b;
  for (const char* name : {"a", "b"}) b.output(name, b(ops::RandomUniform{.shape = {8}}));
  const std::vector<Tensor> first = evaluate(b.finish(), {});
  CHECK(first[0] != first[1]);
  CHECK(evaluate(b.finish(), {}) == first);
  CHECK(evaluate(b.finish(), {}, {.seed = 1}) != first);

  const auto mean = [](const Tensor& x) { return run(ops::ReduceMean{}, {run(ops::Cast{.to = f64}, {x})}).at(0); };
  const Tensor ones = floats(std::vector<double>(10000, 1));
  const Tensor normal = run(ops::RandomNormalLike{.scale = 3}, {ones});
  CHECK(std::fabs(mean(normal)) < 0.15);
  CHECK(std::fabs(mean(run(ops::Mul{}, {normal, normal})) - 9) < 0.65);
  CHECK(std::fabs(mean(run(ops::RandomUniformLike{.high = 4, .low = 2}, {ones})) - 3) < 0.03);
  CHECK(std::fabs(mean(run(ops::Multinomial{.sample_size = 10000}, {floats({0, std::log(3)}).reshaped({1, 2})})) -
                  0.75) < 0.025);
  CHECK(run(ops::Bernoulli{}, {floats({0, 1})}) == floats({0, 1}));
  const auto dropped = run_for(2, ops::Dropout{}, {ones, Tensor::scalar(f32, 0.75), Tensor::scalar(boolean, 1)});
  CHECK(std::fabs(mean(dropped[1]) - 0.25) < 0.025);
  CHECK(mean(dropped[0]) == 4 * mean(dropped[1]));
}

TEST_CASE("a node of constants evaluates alone, unless it is random") {
  GraphBuilder<> b;
  const Value x = b.constant(floats({2, 3}));
  const Body draws = b.body([&](auto& inner) { return inner(ops::RandomUniformLike{}, x); });
  const Body squares = b.body([&](auto& inner) { return inner(Square{}, x); });
  const Tensor yes = Tensor::scalar(boolean, 1);
  for (const Value value : {b(ops::Dropout{}, b.constant(floats({4, 9}))), b(ops::If{}, yes, squares, squares)}) {
    CHECK(detail::can_evaluate(*value.producer()));
    CHECK(detail::evaluate_constant_node(*value.producer(), {})[0] == floats({4, 9}));
  }
  for (const Value value : {b(ops::Dropout{}, x, 0.5, yes), b(ops::If{}, yes, draws, squares)}) {
    CHECK_FALSE(detail::can_evaluate(*value.producer()));
    CHECK_THROWS_WITH(detail::evaluate_constant_node(*value.producer(), {}), ContainsSubstring("random"));
  }
  CHECK_FALSE(detail::can_evaluate(*b(Mystery{}, x).producer()));
  CHECK_THROWS_WITH(detail::evaluate_constant_node(*b(ops::SequenceConstruct{}, x).producer(), {}),
                    ContainsSubstring("not a tensor"));
}
