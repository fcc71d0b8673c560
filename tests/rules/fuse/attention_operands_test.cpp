#include "opmap/rules/fuse/attention_operands.hpp"

#include <functional>

#include "opmap/rules/fuse/attention.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;
using namespace opmap::rules;

namespace {

using HeadsFrom = std::function<Value(GraphBuilder<>& b, Value x)>;

/// Each of two heads twice: in a row with the new axis 2, and in turns with the new axis 1.
HeadsFrom repeated_on(std::int64_t axis) {
  return [=](GraphBuilder<>& b, Value x) {
    return b(Reshape{}, b(Expand{}, b(Unsqueeze{}, x, Ints{axis}), Ints{1, 2, 2, 1, 1}), Ints{0, 4, -1, 4});
  };
}

HeadsFrom gathered_heads(const Ints& indices) {
  return [=](GraphBuilder<>& b, Value x) { return b(Gather{.axis = 1}, x, indices); };
}

Graph<> with_shared_heads(const HeadsFrom& keys, const HeadsFrom& values, std::int64_t heads = 2) {
  return graph([&](GraphBuilder<>& b) {
    const Value q = b.input("q", f32, {2, 4, 3, 4});
    const Value k = b.input("k", f32, {2, heads, 5, 4}), v = b.input("v", f32, {2, heads, 5, 4});
    return b(Attention{}, q, keys(b, k), values(b, v));
  });
}

Value swap_heads(GraphBuilder<>& b, Value x) { return b(Transpose{.perm = Ints{0, 2, 1, 3}}, x); }

Value input_by_heads(GraphBuilder<>& b, const char* name, std::int64_t heads) {
  return swap_heads(b, b(Reshape{}, b.input(name, f32, {2, 3, heads * 4}), Ints{2, 3, heads, 4}));
}

Value merged_heads(GraphBuilder<>& b, Value y) { return b(Reshape{}, swap_heads(b, y), Ints{2, 3, -1}); }

struct CachedAttention {
  Attention op{};
  std::int64_t axis = 2;
  std::int64_t past_values = 2;
  bool is_kept = true;
  bool is_read_early = false;
};

Graph<> with_cache(const CachedAttention& spec) {
  return graph([&](GraphBuilder<>& b) -> Replacement {
    const auto part = [&](const char* name, std::int64_t length) { return b.input(name, f32, {2, 2, length, 4}); };
    const Value q = b.input("q", f32, {2, 4, 3, 4});
    const Value k = b(Concat{.axis = spec.axis}, part("pk", 2), part("k", 2));
    const Value v = b(Concat{.axis = spec.axis}, part("pv", spec.past_values), part("v", 4 - spec.past_values));
    const Value early = spec.is_read_early ? b(Neg{}, k) : k;
    const Value y = b(spec.op, q, k, v);
    return spec.is_kept ? Values{y, early, v} : Values{y};
  });
}

/// Grouped heads and zeros for NaN weights, as a decoder's exporter spells them.
Graph<> decoder_attention(bool has_cache) {
  return graph([&](GraphBuilder<>& b) -> Replacement {
    const Value q = input_by_heads(b, "q", 4);
    Value k = input_by_heads(b, "k", 2), v = input_by_heads(b, "v", 2);
    if (has_cache) {
      k = b(Concat{.axis = 2}, b.input("pk", f32, {2, 2, 2, 4}), k);
      v = b(Concat{.axis = 2}, b.input("pv", f32, {2, 2, 2, 4}), v);
    }
    const Value scores = b(MatMul{}, q, b(Transpose{.perm = Ints{0, 1, 3, 2}}, repeated_on(2)(b, k)));
    const Value p = b(Softmax{}, b(Add{}, scores, b.input("m", f32, {3, k.dim(2)})));
    const Value y = merged_heads(b, b(MatMul{}, b(Where{}, b(IsNaN{}, p), 0, p), repeated_on(2)(b, v)));
    return has_cache ? Values{y, k, v} : Values{y};
  });
}

}  // namespace

TEST_CASE("GroupAttentionHeads") {
  const auto grouped = RewritesTo<GroupAttentionHeads>("y = Attention(q, k, v)");
  const HeadsFrom expanded = [](GraphBuilder<>& b, Value x) { return b(Expand{}, x, Ints{4, 1, 1}); };
  CHECK_THAT(with_shared_heads(repeated_on(2), repeated_on(2)), grouped);
  CHECK_THAT(with_shared_heads(gathered_heads({0, 0, 1, 1}), repeated_on(2)), grouped);
  CHECK_THAT(with_shared_heads(expanded, expanded, 1), grouped);

  const HeadsFrom columns = [](GraphBuilder<>& b, Value x) {  // no value of rank 4 holds the distinct heads
    return b(Reshape{}, b(Expand{}, b(Neg{}, b(Unsqueeze{}, x, Ints{2})), Ints{2, 1, 1}), Ints{2, 4, 5, 4});
  };
  CHECK_THAT(with_shared_heads(columns, repeated_on(2)),
             RewritesTo<GroupAttentionHeads>("y = Attention(q, Squeeze(Neg(Unsqueeze(k, [2])), [2]), v)"));

  const auto left = DoesNotFire<GroupAttentionHeads>("not repeated alike");
  CHECK_THAT(with_shared_heads(repeated_on(1), repeated_on(1)), left);
  CHECK_THAT(with_shared_heads(repeated_on(2), gathered_heads({0, 1, 0, 1})), left);
}

TEST_CASE("FuseAttentionCache") {
  CHECK_THAT(with_cache({}),
             RewritesTo<FuseAttentionCache>("t0, t1, t2 = Attention(q, k, v, _, pk, pv); y0 = t0; y1 = t1; y2 = t2"));
  CHECK_THAT(with_cache({.op = {.is_causal = 1}}), DoesNotFire<FuseAttentionCache>("causal"));
  CHECK_THAT(with_cache({.axis = 1}), DoesNotFire<FuseAttentionCache>("does not append"));
  CHECK_THAT(with_cache({.past_values = 1}), DoesNotFire<FuseAttentionCache>("pasts may differ"));
  CHECK_THAT(with_cache({.is_kept = false}), DoesNotFire<FuseAttentionCache>("not kept"));
  CHECK_THAT(with_cache({.is_read_early = true}), DoesNotFire<FuseAttentionCache>("read before"));
  const auto any_count_of_keys = graph([](GraphBuilder<>& b) {
    const Value grown =
        b(Concat{.axis = 2}, b.input("past", f32, {1, 2, 3, 4}), b.input("k", f32, {1, 2, sym("n"), 4}));
    const Value values = b(Concat{.axis = 2}, b.input("pv", f32, {1, 2, 3, 4}), b.input("v", f32, {1, 2, sym("n"), 4}));
    return Values{b(Attention{}, b.input("q", f32, {1, 2, 1, 4}), grown, values), grown, values};
  });
  CHECK_THAT(any_count_of_keys, DoesNotFire<FuseAttentionCache>("no new keys"));
}

TEST_CASE("PackAttentionHeads") {
  const auto layer = [](const HeadsFrom& on_queries, const HeadsFrom& on_result) {
    return graph([&](GraphBuilder<>& b) {
      const Value q = input_by_heads(b, "q", 4), k = input_by_heads(b, "k", 2), v = input_by_heads(b, "v", 2);
      return on_result(b, b(Attention{}, on_queries(b, q), k, v));
    });
  };
  const HeadsFrom same = [](GraphBuilder<>&, Value x) { return x; };
  const std::string packed = "Attention<kv_num_heads=2, q_num_heads=4>";
  CHECK_THAT(layer(same, merged_heads), RewritesTo<PackAttentionHeads>("y = " + packed + "(q, k, v)"));
  CHECK_THAT(layer(same, swap_heads),
             RewritesTo<PackAttentionHeads>("y = Reshape(" + packed + "(q, k, v), [0,0,4,4])"));
  const HeadsFrom turned = [](GraphBuilder<>& b, Value x) {
    const Value table = b.input("t", f32, {2, 3, 2});
    return b(RotaryEmbedding{}, x, table, table);
  };
  CHECK_THAT(layer(turned, merged_heads),
             RewritesTo<PackAttentionHeads>("y = " + packed + "(RotaryEmbedding<num_heads=4>(q, t, t), k, v)"));

  CHECK_THAT(layer([](GraphBuilder<>& b, Value x) { return b(Neg{}, x); }, merged_heads),
             DoesNotFire<PackAttentionHeads>("no Transpose splits"));
  CHECK_THAT(layer(same,
                   [](GraphBuilder<>& b, Value y) {
                     b.output("also", y);
                     return swap_heads(b, y);
                   }),
             DoesNotFire<PackAttentionHeads>("also needed"));
  CHECK_THAT(layer(same, [](GraphBuilder<>& b, Value y) { return swap_heads(b, b(Where{}, b(IsNaN{}, y), 1, y)); }),
             DoesNotFire<PackAttentionHeads>("something else"));
}

TEST_CASE("PackAttentionHeads needs no Transpose for one head or one position") {
  const auto one_query = graph<f32>({2, 4, 1, 4}, {2, 1, 5, 4}, [](GraphBuilder<>& b, Value q, Value k) {
    return b(Reshape{}, swap_heads(b, b(Attention{}, q, k, k)), Ints{2, 1, 16});
  });
  CHECK_THAT(one_query, RewritesTo<PackAttentionHeads>("y = Attention<kv_num_heads=1, q_num_heads=4>("
                                                       "Reshape(x, [0,1,16]), Squeeze(u, [1]), Squeeze(u, [1]))"));
}

TEST_CASE("PackAttentionHeads splits one projection into three") {
  const auto thirds = [](bool by_split, const Ints& order) {
    return graph<f32>({2, 5, 24}, [&](GraphBuilder<>& b, Value x) {
      const Value stack = b(Transpose{.perm = Ints{2, 0, 3, 1, 4}}, b(Reshape{}, x, Ints{2, 5, 3, 2, 4}));
      const Values pieces = by_split ? b.outputs(3, Split{.num_outputs = 3}, stack) : Values();
      Values operands;
      for (const std::int64_t k : order)
        operands.push_back(by_split ? b(Squeeze{}, pieces[static_cast<std::size_t>(k)], Ints{0})
                                    : b(Gather{}, stack, k));
      return b(Reshape{}, swap_heads(b, b(Attention{}, operands)), Ints{2, 5, 8});
    });
  };
  for (const bool by_split : {false, true}) {
    CHECK_THAT(thirds(by_split, {0, 1, 2}),
               RewritesTo<PackAttentionHeads>("t0, t1, t2 = Split<axis=2>(x, [8,8,8]); "
                                              "y = Attention<kv_num_heads=2, q_num_heads=2>(t0, t1, t2)"));
    CHECK_THAT(thirds(by_split, {0, 2, 1}), DoesNotFire<PackAttentionHeads>("no Transpose splits"));
  }
}

TEST_CASE("A decoder's attention becomes one node, and keeps its zeros for NaN weights") {
  using Together = Rules<FuseAttention, GroupAttentionHeads, FuseAttentionCache, PackAttentionHeads>;
  CHECK_THAT(decoder_attention(false),
             RewritesTo<Together>("t0 = Attention<kv_num_heads=2, q_num_heads=4, scale=1>(q, k, v, m); "
                                  "y = Where(IsNaN(t0), Gather<axis=2>(ReduceSum(Mul(v, 0), [1]), i64[16]), t0)"));
  CHECK_THAT(
      decoder_attention(true),
      RewritesTo<Together>("t0, t1, t2 = Attention<kv_num_heads=2, q_num_heads=4, scale=1>(q, k, v, m, pk, pv); "
                           "y0 = Where(IsNaN(t0), Reshape(Gather<axis=1>(ReduceSum(Mul(t2, 0), [2]), [0,0,1,1]), "
                           "[0,1,16]), t0); y1 = t1; y2 = t2"));
}
