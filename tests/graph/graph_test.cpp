#include "opmap/graph/print.hpp"
#include "opmap/graph/validate.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
namespace detail = opmap::detail;

TEST_CASE("a graph prints with types, changed attributes, constants and subgraphs") {
  const auto g = graph([](auto& b) {
    const Value x = b.input("x", f32, {sym("n"), 4});
    const Value c = b.input("c", boolean, {});
    const Value scaled = b(Mul{}, b(Softmax{.axis = 0}, x), 0.5);
    const auto yes = b.body([&](auto& inner) { return inner(Neg{}, scaled); });
    return b(If{}, c, yes, b.body([&](auto&) { return x; }));
  });
  CHECK(to_string(g) == R"(graph(x: f32[n,4], c: bool[]) {
  %0: f32[n,4] = Softmax<axis=0>(x)
  %1: f32[n,4] = Mul(%0, 0.5)
  y: f32[n,4] = If(c) then_branch() {
    %2: f32[n,4] = Neg(%1)
    return %2
  } else_branch() {
    return x
  }
  return y
}
)");
  CHECK_NOTHROW(validate(g));
}

TEST_CASE("a value from two graphs up is captured at each level") {
  const auto g = graph([](auto& b) {
    const Value x = b.input("x", f32, {2});
    const Value c = b.input("c", boolean, {});
    const auto outer = b.body([&](auto& middle) {
      const auto inner = middle.body([&](auto& deepest) { return deepest(Add{}, x, x); });
      return middle(If{}, c, inner, inner);
    });
    return b(If{}, c, outer, outer);
  });
  const AnyNode top = g.nodes()[0];
  CHECK(top.captured_by(0) == g.inputs());
  CHECK(top.body(0).nodes()[0].captured_by(1) == Values{top.body(0).captures()[0]});
  CHECK(g.inputs()[0].use_count() == 2);
}

TEST_CASE("the builder checks each node as it is made") {
  GraphBuilder<> b;
  const Value x = b.input("x", f32, {2, 3});
  const Value n = b.input("n", i32, {2, 3});
  CHECK_THROWS_WITH(b(Add{}, x, n), ContainsSubstring("must be f32 like the others"));
  CHECK_THROWS_WITH(b(MatMul{}, x), ContainsSubstring("'B' is missing"));
  CHECK_THROWS_WITH(b(Relu{}, x, x), ContainsSubstring("at most 1"));
  CHECK_THROWS_WITH(b(Sigmoid{}, n), ContainsSubstring("cannot be i32"));
  CHECK_THROWS_WITH(b(MatMul{}, x, x), ContainsSubstring("MatMul on f32[2,3], f32[2,3]"));
  CHECK_THROWS_WITH(b(Mul{}, n, 0.5), ContainsSubstring("0.5 does not fit i32"));
  CHECK_THROWS_WITH(b.input("x", f32, {}), ContainsSubstring("is taken"));
  GraphBuilder<> other;
  CHECK_THROWS_WITH(other(Relu{}, x), ContainsSubstring("another graph"));
  CHECK(b.finish().nodes().empty());
}

TEST_CASE("numbers take the dtype of their fellow inputs") {
  const auto g = graph<f16>({2}, [](auto& b, auto x) { return b(Where{}, b(Less{}, x, 0), 1, b(Gather{}, x, 1)); });
  CHECK(g.nodes().back().input(1).dtype() == f16);
  for (const auto& node : g.nodes()) CHECK(node.input(1).dtype() == (node.is<Gather>() ? i64 : f16));
}

TEST_CASE("a typed graph is visited by op, and values tell their last use") {
  GraphBuilder<OpSet<LeakyRelu, Add>> b;
  const Value x = b.input("x", f32, {2});
  b.output("y", b(Add{}, b(LeakyRelu{.alpha = 0.25F}, x), x));
  const auto g = b.finish();
  Floats seen;
  for (const auto& node : g.nodes()) {
    seen.push_back(node.visit([](Node<LeakyRelu> n) { return n->alpha; }, [](Node<Add>) { return 2.0F; }));
  }
  CHECK(seen == Floats{0.25F, 2});
  CHECK(g.inputs()[0].last_use() == g.nodes()[1]);
  CHECK_FALSE(g.outputs()[0].value.last_use());
  CHECK_FALSE(g.nodes()[0].as<Add>());
}

TEST_CASE("nodes stay ordered however often one is inserted at the same place") {
  detail::Module module;
  detail::Store& store = module.main;
  store.add_node({});
  const detail::NodeId last = store.add_node({});
  detail::NodeId newest = last;
  for (int k = 0; k < 3000; ++k) newest = store.add_node({}, k % 3 == 0 ? last : newest);
  const auto ids = store.node_ids();
  const auto out_of_order = [&](auto a, auto b) { return store.node(a).order >= store.node(b).order; };
  CHECK(ids.size() == 3002);
  CHECK(std::adjacent_find(ids.begin(), ids.end(), out_of_order) == ids.end());
}

TEST_CASE("validation finds a value that is used before it is computed") {
  const auto module = detail::take_module(graph<f32>({2}, [](auto& b, auto x) { return b(Neg{}, b(Relu{}, x)); }));
  module->main.set_operand(module->main.node_ids()[0], 0, module->main.output(0));
  CHECK_THROWS_WITH(validate(Graph<>(module)), ContainsSubstring("Relu 'Relu_0': operand 0 is computed after it"));
}

TEST_CASE("the handles of a temporary graph keep it alive") {
  const auto make = [] { return graph<f32>({2}, [](auto& b, auto x) { return b(Neg{}, x); }); };
  for (const auto& node : make().nodes()) CHECK(node.op_name() == "Neg");
  for (const Value input : make().inputs()) CHECK(input.name() == "x");
  for (const auto& output : make().outputs()) CHECK(output.value.rank() == 1);
}

TEST_CASE("a typed graph holds only its ops") {
  opmap::GraphBuilder<OpSet<Neg>> b;
  const Value x = b.input("x", f32, {2});
  b.output("y", b(Neg{}, x));
  const opmap::Graph<> negation = b.finish();
  CHECK(opmap::as_typed<OpSet<Abs, Neg>>(negation).nodes().size() == 1);
  CHECK_THROWS_WITH(opmap::as_typed<OpSet<Abs>>(negation), "Neg 'Neg_0' is not in the op set");
  b.output("z", opmap::detail::BuilderBase(b)(Relu{}, x));
  CHECK_THROWS_WITH(b.finish(), "Relu 'Relu_1' is not in the op set");
}

TEST_CASE("a tensor that was moved from has no elements") {
  std::vector<Tensor> tensors{Tensor::list({1, 2})};
  const Tensor taken = std::move(tensors[0]);
  CHECK(taken.size() == 2);
  CHECK_THROWS_AS(tensors[0].at(0), opmap::Error);
}
