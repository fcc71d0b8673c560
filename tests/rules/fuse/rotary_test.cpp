#include "opmap/rules/fuse/rotary.hpp"

#include <functional>

#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

using RotaryStep = std::function<Value(GraphBuilder<>& b, Value x)>;

Value cut_columns(GraphBuilder<>& b, Value x, std::int64_t start, std::int64_t end, std::int64_t step = 1) {
  return b(Slice{}, x, Ints{start}, Ints{end}, Ints{-1}, Ints{step});
}

Value woven(GraphBuilder<>& b, Value first, Value second) {
  const Value stack = b(Concat{.axis = -1}, b(Unsqueeze{}, first, Ints{-1}), b(Unsqueeze{}, second, Ints{-1}));
  Ints target(static_cast<std::size_t>(first.rank()));
  target.back() = 2 * *first.dim(-1).constant();
  return b(Reshape{}, stack, target);
}

Value turn_halves(GraphBuilder<>& b, Value x) {
  return b(Concat{.axis = -1}, b(Neg{}, cut_columns(b, x, -2, 99)), cut_columns(b, x, 0, 2));
}

Value turn_neighbours(GraphBuilder<>& b, Value x) {
  return woven(b, b(Neg{}, cut_columns(b, x, 1, 4, 2)), cut_columns(b, x, 0, 4, 2));
}

Value table_twice(GraphBuilder<>& b, Value half) { return b(Concat{.axis = -1}, half, half); }
Value table_woven(GraphBuilder<>& b, Value half) {
  Ints target(static_cast<std::size_t>(half.rank()));
  target.back() = 4;
  return b(Reshape{}, table_twice(b, b(Unsqueeze{}, half, Ints{-1})), target);
}

struct SpelledRotary {
  RotaryStep turn = turn_halves;
  RotaryStep widen = table_twice;
  opmap::Shape x{2, 5, 3, 4};
  opmap::Shape half{2, 1, 3, 2};
  std::int64_t rest_from = 0;  ///< If it is not 0, the first four columns turn, and those from here on follow them.
};

Graph<> spelled_rotary(const SpelledRotary& spec) {
  return graph<f32>(spec.x, [&](GraphBuilder<>& b, Value whole) {
    const Value cos = spec.widen(b, b.input("c", f32, spec.half)), sin = spec.widen(b, b.input("s", f32, spec.half));
    const Value x = spec.rest_from != 0 ? cut_columns(b, whole, 0, 4) : whole;
    const Value y = b(Add{}, b(Mul{}, cos, x), b(Mul{}, spec.turn(b, x), sin));
    return spec.rest_from != 0 ? b(Concat{.axis = -1}, y, cut_columns(b, whole, spec.rest_from, 99)) : y;
  });
}

/// The two tables, with c and then s in place of each '#'.
std::string both_tables(const std::string& spelling) {
  std::string text;
  for (const char name : {'c', 's'}) {
    text += ", ";
    for (const char letter : spelling) text += letter == '#' ? name : letter;
  }
  return text;
}

bool proves_equal_partners(const RotaryStep& make, bool of_neighbours = false) {
  using namespace opmap::rules::attention_rules;
  const Graph<> tables = graph<f32>({3, 2}, make);
  return EqualPartners().along(tables.outputs()[0].value, -1, of_neighbours ? Pairing::neighbours : Pairing::halves);
}

}  // namespace

TEST_CASE("FuseRotaryEmbedding") {
  const std::string halved = both_tables("Slice(Squeeze(Concat<axis=3>(#, #), [1]), [0], [2], [2], [1])");
  CHECK_THAT(spelled_rotary({}), RewritesTo<FuseRotaryEmbedding>("y = RotaryEmbedding(x" + halved + ")"));
  CHECK_THAT(spelled_rotary({.turn =
                                 [](GraphBuilder<>& b, Value x) {
                                   const auto [first, second] = b.outputs<2>(Split{.axis = 3, .num_outputs = 2}, x);
                                   return b(Concat{.axis = 3}, b(Neg{}, second), first);
                                 }}),
             RewritesTo<FuseRotaryEmbedding>("y = RotaryEmbedding(x" + halved + ")"));
  CHECK_THAT(spelled_rotary({.x = {sym("n"), 3, 4}, .half = {3, 2}}),
             RewritesTo<FuseRotaryEmbedding>(
                 "y = RotaryEmbedding<num_heads=1>(x" +
                 both_tables("Slice(Expand(Concat<axis=1>(#, #), Concat<axis=0>(Shape<end=1>(x), [3], [1])), "
                             "[0], [2], [2], [1])") +
                 ")"));
  const RotaryStep gathered = [](GraphBuilder<>& b, Value half) {
    return b(Gather{.axis = 3}, half, Ints{0, 0, 1, 1});
  };
  CHECK_THAT(spelled_rotary({.turn = turn_neighbours, .widen = gathered, .half = {2, 5, 1, 2}}),
             RewritesTo<FuseRotaryEmbedding>(
                 "y = Transpose<perm=[0,2,1,3]>(RotaryEmbedding<interleaved=1>(Transpose<perm=[0,2,1,3]>(x)" +
                 both_tables("Slice(Squeeze(Gather<axis=3>(#, [0,0,1,1]), [2]), [0], [4], [2], [2])") + "))"));

  const auto refused = [](const SpelledRotary& spec, const char* reason) {
    CHECK_THAT(spelled_rotary(spec), DoesNotFire<FuseRotaryEmbedding>(reason));
  };
  refused({.widen = table_woven}, "different angles");
  refused({.turn = turn_neighbours}, "different angles");
  refused({.widen = [](GraphBuilder<>&, Value full) { return full; }, .half = {2, 1, 3, 4}}, "different angles");
  refused({.half = {2, 5, 3, 2}}, "the heads turn");
  refused({.x = {1, 5, 3, 4}}, "may not fit");
  refused({.x = {3, 4}, .half = {3, 2}}, "rank");
  for (const bool negates_first : {false, true}) {  // the other way round, and not swapped
    refused({.turn =
                 [=](GraphBuilder<>& b, Value x) {
                   const Value negated = b(Neg{}, cut_columns(b, x, 0, 2)), second = cut_columns(b, x, 2, 4);
                   return b(Concat{.axis = 3}, negates_first ? Values{negated, second} : Values{second, negated});
                 }},
            "not (-b, a)");
  }
}

TEST_CASE("A table is halved only where partners are provably equal") {
  const Tensor periodic = Tensor::of(f32, {2, 4}, {1, 2, 1, 2, 3, 4, 3, 4});
  const Tensor paired = Tensor::of(f32, {2, 4}, {1, 1, 2, 2, 3, 3, 4, 4});
  const auto rows_of = [](const Tensor& table) -> RotaryStep {
    return [=](GraphBuilder<>& b, Value) { return b(Gather{}, table, b.input("at", i64, {2, 3})); };
  };
  CHECK(proves_equal_partners(rows_of(periodic)));
  CHECK(proves_equal_partners(rows_of(paired), true));
  CHECK_FALSE(proves_equal_partners(rows_of(paired)));
  CHECK_FALSE(proves_equal_partners(rows_of(periodic), true));
  CHECK_FALSE(proves_equal_partners(rows_of(Tensor::of(f32, {2, 4}, {1, 2, 1, 2, 3, 4, 3, 5}))));

  CHECK(proves_equal_partners(table_woven, true));
  CHECK(proves_equal_partners([](GraphBuilder<>& b, Value f) {
    return b(Unsqueeze{}, b(Slice{}, b(Mul{}, b(Cos{}, table_twice(b, f)), 2), Ints{1}, Ints{3}), Ints{0});
  }));
  CHECK(proves_equal_partners([](GraphBuilder<>& b, Value f) { return b(Transpose{}, b(Tile{}, f, Ints{2, 1})); }));
  CHECK_FALSE(proves_equal_partners([](GraphBuilder<>& b, Value f) { return b(Tile{}, f, Ints{1, 2}); }, true));
  CHECK_FALSE(proves_equal_partners([](GraphBuilder<>& b, Value f) { return b(Concat{.axis = 1}, f, b(Neg{}, f)); }));
  CHECK_FALSE(
      proves_equal_partners([](GraphBuilder<>& b, Value f) { return cut_columns(b, table_twice(b, f), 0, 2); }));
  CHECK_FALSE(proves_equal_partners(
      [](GraphBuilder<>& b, Value f) { return b(Mul{}, table_twice(b, f), generate_tensor(f32, {4})); }));
  CHECK_FALSE(
      proves_equal_partners([](GraphBuilder<>& b, Value f) { return b(Reshape{}, table_twice(b, f), Ints{2, 6}); }));
}

TEST_CASE("FuseRotaryPairs") {
  const auto formulas = [](bool weaves, std::int64_t second_from, bool mixes_tables = false) {
    return graph<f32>({2, 3, 4}, [&](GraphBuilder<>& b, Value x) {
      const Value cos = b.input("c", f32, {2, 3, 2}), sin = b.input("s", f32, {2, 3, 2});
      const std::int64_t step = weaves ? 2 : 1;
      const Value p = cut_columns(b, x, 0, 2 * step, step);
      const Value q = cut_columns(b, x, second_from, second_from + (2 * step), step);
      const Value first = b(Sub{}, b(Mul{}, cos, p), b(Mul{}, q, sin));
      const Value second = b(Add{}, b(Mul{}, p, mixes_tables ? cos : sin), b(Mul{}, q, cos));
      return weaves ? woven(b, first, second) : b(Concat{.axis = 2}, first, second);
    });
  };
  CHECK_THAT(formulas(false, 2), RewritesTo<FuseRotaryPairs>("y = RotaryEmbedding<num_heads=1>(x, c, s)"));
  CHECK_THAT(formulas(true, 1),
             RewritesTo<FuseRotaryPairs>("y = RotaryEmbedding<interleaved=1, num_heads=1>(x, c, s)"));
  CHECK_THAT(formulas(false, 1), DoesNotFire<FuseRotaryPairs>("it is not"));
  CHECK_THAT(formulas(false, 2, true), DoesNotFire<FuseRotaryPairs>("it is not"));
}

TEST_CASE("FusePartialRotary") {
  CHECK_THAT(spelled_rotary({.x = {2, 5, 3, 10}, .rest_from = 4}),
             (RewritesTo<Rules<FuseRotaryEmbedding, FusePartialRotary>>(
                 "y = RotaryEmbedding<rotary_embedding_dim=4>(x" +
                 both_tables("Slice(Squeeze(Concat<axis=3>(#, #), [1]), [0], [2], [2], [1])") + ")")));
  CHECK_THAT(spelled_rotary({.x = {2, 5, 3, 10}, .half = {2, 5, 1, 2}, .rest_from = 4}),
             (RewritesTo<Rules<FuseRotaryEmbedding, FusePartialRotary>>(
                 "y = Transpose<perm=[0,2,1,3]>(RotaryEmbedding<rotary_embedding_dim=4>(Transpose<perm=[0,2,1,3]>(x)" +
                 both_tables("Slice(Squeeze(Concat<axis=3>(#, #), [2]), [0], [2], [2], [1])") + "))")));

  const auto joined = [](std::int64_t heads, std::int64_t from, std::int64_t to) {
    return graph<f32>({2, 3, 8}, {2, 3, 2 / heads}, [&](GraphBuilder<>& b, Value x, Value table) {
      const Value front = b(RotaryEmbedding{.num_heads = heads}, cut_columns(b, x, 0, 4), table, table);
      return b(Concat{.axis = 2}, front, cut_columns(b, x, from, to));
    });
  };
  CHECK_THAT(joined(1, 5, 8), DoesNotFire<FusePartialRotary>("front and the rest"));
  CHECK_THAT(joined(1, 4, 7),
             RewritesTo<FusePartialRotary>(
                 "y = RotaryEmbedding<num_heads=1, rotary_embedding_dim=4>(Slice(x, [0], [7], [2]), u, u)"));
  CHECK_THAT(joined(2, 4, 8), DoesNotFire<FusePartialRotary>("each head"));
}
