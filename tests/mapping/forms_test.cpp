// The forms that op sets unlike ONNX's need, and their sizes in i32.

#include "opmap/rules/decompose/forms.hpp"

#include "phone.hpp"

namespace forms {

using namespace opmap::rules;
using opmap::axis_end;

/// op(x, given), where the graph's second input is given these i64 numbers.
template <class Rule, class Op>
void check_computed(const Op& op, const Ints& shape, const Tensor& given) {
  const auto source = graph([&](GraphBuilder<>& b) {
    const Value x = b.input("x", f32, {sym("n"), sym("m")});
    return b(op, x, b.input("given", opmap::Type(given)));
  });
  CHECK_THAT(source, KeepsNumbers<Rule>({.inputs = {{generate_tensor(f32, shape, 1), given}}}));
}

TEST_CASE("a Reshape gets the sizes that its zeros copy") {
  CHECK_THAT(unary(ops::Reshape{}, {2, 6}, Ints{0, 3, -1}),
             RewritesTo<ReshapeWithLiteralSizes>("y = Reshape<allowzero=1>(x, [2,3,-1])"));
  CHECK_THAT(unary(ops::Reshape{}, {sym("n"), 6}, Ints{0, 3, 2}), KeepsNumbers<ReshapeWithLiteralSizes>());
  for (const Ints& target : {Ints{0, 3, 2}, Ints{6, 1, 2}, Ints{0, 0, -1}})
    check_computed<ReshapeWithLiteralSizes>(ops::Reshape{}, {2, 6}, Tensor::list(target));
  check_computed<ReshapeWithLiteralSizes>(ops::Reshape{}, {0, 6}, Tensor::list({0, 3, 2}));
}

TEST_CASE("a Slice lists every axis") {
  CHECK_THAT(unary(ops::Slice{}, {4, 5, 6}, Ints{-1, 1}, Ints{-9, 3}, Ints{2, 0}, Ints{-2, 1}),
             RewritesTo<SliceOnEveryAxis>("y = Slice(x, [1,0,-1], [3,5,-9], _, [1,1,-2])"));
  CHECK_THAT(unary(ops::Slice{}, {sym("n"), sym("m")}, Ints{1}, Ints{axis_end}), KeepsNumbers<SliceOnEveryAxis>());
}

TEST_CASE("an Expand broadcasts one way") {
  CHECK_THAT(unary(ops::Expand{}, {3, 1}, Ints{2, 1, 4}), RewritesTo<ExpandOneWay>("y = Expand(x, [2,3,4])"));
  for (const Ints& target : {Ints{1}, Ints{2, 1, 4}, Ints{3, 0}})
    check_computed<ExpandOneWay>(ops::Expand{}, {3, 1}, Tensor::list(target));
}

TEST_CASE("indices count from the front") {
  CHECK_THAT(unary(ops::Gather{.axis = 1}, {2, 5}, Ints{-1, 0}),
             RewritesTo<NonNegativeIndices<ops::Gather>>("y = Gather<axis=1>(x, [4,0])"));
  CHECK_THAT(unary(ops::Gather{}, {5}, Ints{1, 0}),
             DoesNotFire<NonNegativeIndices<ops::Gather>>("no index is negative"));
  check_computed<NonNegativeIndices<ops::Gather>>(ops::Gather{.axis = 1}, {2, 5}, Tensor::list({-5, 4, -1}));
  CHECK_THAT(graph([](GraphBuilder<>& b) {
               const Value table = b.input("table", f32, {5, 2});
               return b(ops::Gather{}, table, b.input("i", i64, {3}));
             }),
             RewritesTo<opmap::rules::GatherModSize>("y = Gather(table, Max(Mod(i, 5), i))"));
  check_computed<NonNegativeIndices<ops::GatherND>>(ops::GatherND{}, {2, 5},
                                                    Tensor::list({-1, -5, 0, -2}).reshaped({2, 2}));
}

struct Borrower {
  using op_set = OpSet<ops::Reshape, ops::Slice, ops::Expand, ops::Gather, ops::Conv, ops::Pad, ops::Shape, ops::Concat,
                       ops::Where, ops::Equal, ops::Less, ops::Add>;
};

}  // namespace forms

// clang-format off
template <> struct opmap::Support<ops::Reshape, forms::Borrower> { static constexpr Limit limits = limit::literal_sizes; };
template <> struct opmap::Support<ops::Slice, forms::Borrower> { static constexpr Limit limits = limit::every_axis; };
template <> struct opmap::Support<ops::Expand, forms::Borrower> { static constexpr Limit limits = limit::one_way_broadcast; };
template <> struct opmap::Support<ops::Gather, forms::Borrower> { static constexpr Limit limits = limit::nonnegative_indices; };
template <> struct opmap::Support<ops::Conv, forms::Borrower> { static constexpr Limit limits = limit::same_or_valid_padding; };
// clang-format on

namespace forms {

std::string borrowed(const Graph<>& source) { return structure(opmap::convert<Borrower>(source).value()); }

TEST_CASE("a limit leads to its form") {
  CHECK(borrowed(unary(ops::Reshape{}, {sym("n"), 6}, Ints{0, 3, 2})) ==
        "y = Reshape<allowzero=1>(x, Concat<axis=0>(Gather(Shape(x), [0]), [3,2]))");
  CHECK(borrowed(unary(ops::Slice{}, {4, 5}, Ints{1}, Ints{3}, Ints{1})) == "y = Slice(x, [0,1], [4,3], _, [1,1])");
  CHECK(borrowed(unary(ops::Expand{}, {3, 1}, Ints{4})) == "y = Expand(x, [3,4])");
  CHECK(borrowed(unary(ops::Gather{}, {5, 2}, Ints{-1, 0})) == "y = Gather(x, [4,0])");

  const auto computed = [](const auto& op) {
    return borrowed(graph([&](GraphBuilder<>& b) {
      const Value x = b.input("x", f32, {sym("n"), 3});
      return b(op, x, b.input("given", i64, {2}));
    }));
  };
  CHECK(computed(ops::Expand{}) == "y = Expand(x, Where(Equal(given, 1), Shape(x), given))");
  CHECK(computed(ops::Gather{.axis = 1}) == "y = Gather<axis=1>(x, Where(Less(given, 0), Add(given, 3), given))");

  const auto padded = [](const opmap::Shape& image, std::int64_t stride, const Ints& pads) {
    return borrowed(unary(ops::Conv{.pads = pads, .strides = Ints{stride}}, image, weights({2, 1, 3}))).find("Pad(") !=
           std::string::npos;
  };
  CHECK_FALSE(padded({1, 1, sym("w")}, 1, {1, 1}));
  CHECK_FALSE(padded({1, 1, sym("w")}, 2, {0, 0}));
  CHECK_FALSE(padded({1, 1, 8}, 2, {0, 1}));
  CHECK_FALSE(padded({1, 1, 9}, 2, {1, 1}));
  CHECK(padded({1, 1, 8}, 2, {1, 1}));
  CHECK(padded({1, 1, sym("w")}, 2, {1, 1}));
}

TEST_CASE("pools keep their numbers on windows that know only SAME and VALID") {
  for (const std::int64_t size : {7, 8}) {
    for (const std::int64_t pad : {0, 1}) {
      for (const std::int64_t flags : {0, 1, 2, 3}) {
        const Ints window{3, 3}, pads(4, pad), strides{2, 2};
        on_phone(unary(ops::MaxPool{.kernel_shape = window, .pads = pads, .strides = strides, .ceil_mode = flags % 2},
                       {1, 2, size, size}));
        on_phone(unary(ops::AveragePool{.kernel_shape = window,
                                        .pads = pads,
                                        .strides = strides,
                                        .count_include_pad = flags / 2,
                                        .ceil_mode = flags % 2},
                       {1, 2, size, size}));
      }
    }
  }
}

TEST_CASE("a model's own wrapping of indices may leave them negative") {
  const auto wrapped = graph<i32>({3}, [](GraphBuilder<>& b, Value x) {
    const auto i = b.term(x);
    return b.term(weights({5})).gather(0, where(i < 0, i + 5, i));
  });
  CHECK(count_in<mobile::Select>(on_phone(wrapped)) == 2);
}

TEST_CASE("sizes and indices are computed in i32") {
  const auto attention = graph<f32>({sym("batch"), sym("length"), 8}, [](GraphBuilder<>& b, Value input) {
    const auto x = b.term(input);
    const auto heads = x.reshape({x.size(0), x.size(1), 2, 4}).transpose({0, 2, 1, 3});
    const auto positions = b.count_to(x.size(1));
    const auto is_visible = positions < (positions + 1).unsqueeze({1});
    const auto scores = where(is_visible, matmul(heads, heads.transpose({0, 1, 3, 2})), -9);
    return scores.merge(0, 3).slice(1, 1) + positions.slice(0, 1).to(f32);
  });
  for (const bool simplify : {true, false}) {
    for (const AnyNode& node : on_phone(attention, {.simplify = simplify}).nodes()) CHECK(node.output().dtype() != i64);
  }
}

TEST_CASE("positions behind a cache fit i32, since the joined cache does") {
  GraphBuilder<> b;
  const auto past = b.term(b.input("past", f32, {sym("p")}));
  const auto tokens = b.term(b.input("tokens", f32, {sym("n")}));
  const auto positions = b.count_to(tokens.size(0)) + past.size(0);
  b.output("y", opmap::concat(0, {past, tokens * positions.to(f32)}));
  for (const AnyNode& node : on_phone(b.finish()).nodes()) CHECK(node.output().dtype() != i64);
}

TEST_CASE("an i64 that may not fit i32 is never narrowed") {
  const auto of_ids = [](Value (*formula)(const opmap::Term<opmap::AnyOp>&)) {
    return refusal_of(graph<i64>({sym("n")}, [&](auto& b, Value x) { return formula(b.term(x)); }));
  };
  const auto is_wide = ContainsSubstring("i64");
  CHECK_THAT(of_ids([](const auto& x) -> Value { return (x + 1).to(f32); }), is_wide);
  CHECK_THAT(of_ids([](const auto& x) -> Value { return x < 5; }), is_wide);
  CHECK_THAT(of_ids([](const auto& x) -> Value { return (x.to(i32).to(i64) * 65536 * 65536).to(f32); }), is_wide);
  CHECK_THAT(of_ids([](const auto& x) -> Value { return x.beside(weights({9})).gather(0, x / 1000); }), is_wide);
  CHECK_THAT(of_ids([](const auto& x) -> Value {
               const auto n = x.to(f32).size(0);
               return (n * n * n).to(f32);
             }),
             is_wide);
  CHECK_THAT(of_ids([](const auto& x) -> Value { return (-x.to(i32).to(i64)).to(f32); }), is_wide);  // -(-2^31)
  CHECK_THAT(of_ids([](const auto& x) -> Value { return (x.to(f32).size(0) * 2).to(f32); }), is_wide);

  // A sum that ends as an index comes out the same in 32 bits.
  CHECK(of_ids([](const auto& x) -> Value { return x.beside(weights({9})).gather(0, (x * 3) + 1); }) == "it converts");
}

}  // namespace forms
