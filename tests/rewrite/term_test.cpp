#include "opmap/rewrite/term.hpp"

#include "support/graphs.hpp"

namespace term_tests {

using opmap::AnyOp;
using Term = opmap::Term<AnyOp>;

/// Nothing is known of its result, so any formula can replace it.
struct Anything {
  static constexpr Schema schema{.domain = "test", .name = "Anything", .inputs = {"x"}, .outputs = {"y"}};
};

template <auto Build>
struct InPlaceOfAnything {
  using emits = AnyOp;
  static Replacement apply(Builder<emits>& b, Node<Anything> node) { return Build(b.term(node.input(0))); }
};

template <auto Build>
Graph<> in_a_rule(const opmap::Shape& shape) {
  return rewritten<InPlaceOfAnything<Build>>(unary(Anything{}, shape));
}

template <auto Build>
std::string spelt(const opmap::Shape& shape) {
  return structure(in_a_rule<Build>(shape));
}

TEST_CASE("a term's operators add one node each, and none for a neutral number") {
  CHECK(spelt<[](const Term& x) { return x * tanh(softplus(x)); }>({3}) == "y = Mul(x, Tanh(Softplus(x)))");
  CHECK(spelt<[](const Term& x) { return 1 / (exp(-x) + 1); }>({3}) == "y = Div(1, Add(Exp(Neg(x)), 1))");
  CHECK(spelt<[](const Term& x) { return where(x > 2, (1 * x / 1) - 0, 0); }>({3}) == "y = Where(Less(2, x), x, 0)");
  CHECK_THROWS_WITH(spelt<[](const Term& x) { return x.to(i32) + 0.5; }>({3}), ContainsSubstring("does not fit i32"));
}

Term with_merged_rows(const Term& x) { return x.merge(0, 2); }

TEST_CASE("a reshape has a constant target wherever that holds for every size") {
  CHECK(spelt<with_merged_rows>({2, 3, 4}) == "y = Reshape(x, [6,4])");
  CHECK(spelt<with_merged_rows>({sym("n"), 3, 4}) == "y = Reshape(x, [-1,4])");
  CHECK(spelt<[](const Term& x) { return x.merge(1, 3); }>({sym("n"), 3, 4}) == "y = Reshape(x, [0,12])");
  CHECK(spelt<[](const Term& x) { return x.reshape(x.sizes()); }>({sym("n"), 3}) == "y = x");

  // Beside a size that may be zero, -1 would be ambiguous.
  CHECK(spelt<with_merged_rows>({sym("n"), 3, sym("m")}) ==
        "t0 = Shape(x); y = Reshape<allowzero=1>(x, Concat<axis=0>(Mul(Gather(t0, [0]), 3), Gather(t0, [2])))");
}

Ints on_sizes(const Graph<>& graph, const Ints& sizes) {
  return opmap::evaluate(graph, {generate_tensor(f32, sizes, 1)})[0].to_vector<std::int64_t>();
}

TEST_CASE("symbolic sizes become the nodes that compute them") {
  const Graph<> list = in_a_rule<[](const Term& x) {
    return x.builder().shape({x.dim(1), 7, (2 * x.dim(0)) + 1, floor_div(x.dim(0) * x.dim(1), 4)});
  }>({sym("n"), sym("m")});
  CHECK(on_sizes(list, {5, 3}) == Ints{3, 7, 11, 3});
  CHECK(on_sizes(list, {0, 2}) == Ints{2, 7, 1, 0});

  const Graph<> of_data = in_a_rule<[](const Term& x) {
    const Term places = (x * 0 + 1).through(ops::NonZero{});
    return x.builder().size(3 * places.dim(1));
  }>({sym("n"), 2});
  CHECK(on_sizes(of_data, {4, 2}) == Ints{24});

  CHECK(spelt<[](const Term& x) { return x.builder().shape(x.shape()); }>({4, 2}) == "y = [4,2]");
  CHECK_THROWS_WITH(spelt<[](const Term& x) { return x.builder().size(sym("other")); }>({4}),
                    ContainsSubstring("no tensor before it tells the size other"));
}

TEST_CASE("terms add their nodes to the subgraph that is being built") {
  const Graph<> choice = in_a_rule<[](const Term& x) {
    Builder<AnyOp> b = x.builder();
    const Term is_long = 2 < x.size(0);
    const opmap::Body head = b.body([&](auto&) { return x.slice(0, 0, 2).size(0) + x.size(0); });
    const opmap::Body none_at_all = b.body([&](auto&) { return x.size(0) * -1; });
    return b.term(ops::If{}, is_long, head, none_at_all);
  }>({sym("n")});
  CHECK(choice.nodes().size() == 4);
  CHECK(on_sizes(choice, {5}) == Ints{7});
  CHECK(on_sizes(choice, {2}) == Ints{-2});
}

TEST_CASE("a rule computes terms of constants at once, and a graph keeps them") {
  CHECK(spelt<[](const Term& x) { return x + sqrt(x.beside(4)); }>({3}) == "y = Add(x, 2)");
  const auto as_written = graph<f32>({3}, [](auto& b, Value x) { return x + sqrt(b.term(4, f32)); });
  CHECK(structure(as_written) == "y = Add(x, Sqrt(4))");
}

TEST_CASE("small integer constants have contents") {
  GraphBuilder<> b;
  CHECK(b.constant(Tensor::list({2, -1})).type().contents == opmap::Shape{2, -1});
  CHECK_FALSE(b.constant(Tensor::list(Ints(65))).type().contents);
  CHECK_FALSE(b.constant(Tensor::scalar(f32, 2)).type().contents);
}

static_assert(std::is_same_v<opmap::JoinOps<OpSet<ops::Add, ops::Mul>, ops::Relu, OpSet<ops::Mul, ops::Exp>>,
                             OpSet<ops::Add, ops::Mul, ops::Relu, ops::Exp>>);

}  // namespace term_tests
