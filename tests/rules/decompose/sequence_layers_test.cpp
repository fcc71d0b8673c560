#include "opmap/rules/decompose/attention.hpp"
#include "opmap/rules/decompose/linear_attention.hpp"
#include "opmap/rules/decompose/recurrent.hpp"
#include "opmap/rules/decompose/signal.hpp"
#include "opmap/verify/compare.hpp"
#include "support/single_node.hpp"

using namespace opmap::ops;
using namespace opmap::rules;
using opmap::Strings;

namespace {

/// Which results of a Fourier transform an infinity turns into NaN depends on the algorithm.
void check_on_finite_signals(const Graph<>& before, const Graph<>& after) {
  for (const std::int64_t size : {6, 7, 30}) {
    const auto inputs = opmap::generate_inputs(before, 1, opmap::Fill::random, size);
    const auto difference = opmap::compare(opmap::evaluate(after, inputs)[0], opmap::evaluate(before, inputs)[0]);
    INFO(structure(before) << ": " << difference.where);
    CHECK(difference.relative <= 1e-5);
  }
}

template <class Layer>
void check_recurrence(const Layer& layer, const Feeds& feeds, std::size_t outputs) {
  const Graph<> before = single_node(layer, feeds, outputs);
  CHECK_THAT(before, KeepsNumbers<RecurrenceAsLoop<Layer>>({.tolerance = 1e-4}));
  if (before.inputs()[0].dim(layer.layout).is_constant())
    CHECK_THAT(before, KeepsNumbers<RecurrenceUnrolled<Layer>>({.tolerance = 1e-4}));
}

}  // namespace

TEST_CASE("Attention by its definition") {
  const Dim n = sym("n");
  const Dim s = sym("s");
  const Dim t = sym("t");
  const Feed q = fed({n, 4, s, 4});
  const Feed kv = fed({n, 2, t, 4});
  CHECK_THAT(
      single_node(Attention{}, {fed({1, 2, 3, 4}), fed({1, 2, 5, 4}), fed({1, 2, 5, 4})}),
      RewritesTo<AttentionByDefinition>("y = MatMul(Softmax(MatMul(Mul(x, 0.5), Transpose<perm=[0,1,3,2]>(x1))), x2)"));
  for (const Feed& mask : {Feed(), fed({s, t}), fed({n, 1, s, t}, boolean), fed({4, s, 1}), fed({s, n}), fed({1, 2})})
    CHECK_THAT(single_node(Attention{}, {q, kv, kv, mask}), KeepsNumbers<AttentionByDefinition>());
  CHECK_THAT(single_node(Attention{}, {q, kv, kv, {}, {}, {}, fed({n}, i64)}), KeepsNumbers<AttentionByDefinition>());
  CHECK_THAT(
      single_node(Attention{.is_causal = 1}, {fed({n, 2, s, 4}, f16), fed({n, 1, t, 4}, f16), fed({n, 1, t, 3})}),
      KeepsNumbers<AttentionByDefinition>());
  for (const std::int64_t stage : {1, 2, 3}) {
    const Attention op{.is_causal = 1,
                       .kv_num_heads = 2,
                       .q_num_heads = 4,
                       .qk_matmul_output_mode = stage,
                       .scale = 0.3F,
                       .softcap = 2};
    const Feed past = fed({n, 2, sym("past"), 4});
    CHECK_THAT(single_node(op, {fed({n, s, 16}), fed({n, s, 8}), fed({n, s, 8}), drawn({4, 1, 1}), past, past}, 3),
               KeepsNumbers<AttentionByDefinition>());
    CHECK_THAT(single_node(op, {drawn({2, 3, 16}), drawn({2, 5, 8}), fed({2, 5, 8})}, 4),
               KeepsNumbers<AttentionByDefinition>());
  }
  CHECK_THAT(single_node(Attention{}, {q, kv, kv, {}, kv}), DoesNotFire<AttentionByDefinition>("come together"));
  CHECK_THAT(single_node(Attention{.qk_matmul_output_mode = 4}, {q, kv, kv}),
             DoesNotFire<AttentionByDefinition>("0 to 3"));
}

TEST_CASE("RotaryEmbedding by its definition") {
  const Dim n = sym("n");
  const Dim s = sym("s");
  for (const std::int64_t interleaved : {0, 1}) {
    CHECK_THAT(
        single_node(RotaryEmbedding{.interleaved = interleaved}, {fed({n, 2, s, 6}), fed({n, s, 3}), drawn({1, 1, 3})}),
        KeepsNumbers<RotaryEmbeddingByDefinition>());
    CHECK_THAT(single_node(RotaryEmbedding{.interleaved = interleaved, .num_heads = 2, .rotary_embedding_dim = 4},
                           {fed({n, s, 12}), drawn({4, 2}), fed({4, 2}), fed({n, s}, i64)}),
               KeepsNumbers<RotaryEmbeddingByDefinition>());
  }
  const Feeds flat{fed({1, 2, 3, 6}), fed({3, 3}), fed({3, 3})};
  CHECK_THAT(single_node(RotaryEmbedding{}, flat), DoesNotFire<RotaryEmbeddingByDefinition>("the angles"));
  CHECK_THAT(single_node(RotaryEmbedding{.rotary_embedding_dim = 3}, flat),
             DoesNotFire<RotaryEmbeddingByDefinition>("odd"));
}

TEST_CASE("LinearAttention token by token") {
  const Dim n = sym("n");
  const auto layer = [&](const std::string& rule, const Dim& s, const Feed& past, std::int64_t decays,
                         std::int64_t betas) {
    const LinearAttention op{.kv_num_heads = 2, .q_num_heads = 4, .update_rule = rule};
    return single_node(op,
                       {drawn({2, 3, 12}), drawn({2, 3, 6}), fed({2, s, 4}), past,
                        decays > 0 ? drawn({2, 3, decays}) : Feed(), betas > 0 ? drawn({2, 3, betas}) : Feed()},
                       2);
  };
  for (const Graph<>& before : {layer("linear", 3, {}, 0, 0), layer("gated", 3, fed({2, 2, 3, 2}), 2, 0),
                                layer("delta", 3, {}, 0, 1), layer("gated_delta", 3, fed({2, 2, 3, 2}), 6, 2)}) {
    CHECK_THAT(before, KeepsNumbers<LinearAttentionAsLoop>({.tolerance = 1e-4}));
    CHECK_THAT(before, KeepsNumbers<LinearAttentionUnrolled>({.tolerance = 1e-4}));
  }
  const Feed tokens = fed({n, sym("s"), 2});
  const auto dynamic = single_node(LinearAttention{.kv_num_heads = 1, .q_num_heads = 1, .update_rule = "linear"},
                                   {tokens, tokens, tokens}, 2);
  CHECK_THAT(dynamic, KeepsNumbers<LinearAttentionAsLoop>({.tolerance = 1e-4}));
  CHECK_THAT(dynamic, DoesNotFire<LinearAttentionUnrolled>("static length"));
  CHECK_THAT(layer("linear", 3, {}, 2, 0), DoesNotFire<LinearAttentionAsLoop>("decay belongs"));
}

TEST_CASE("recurrent layers, as a Loop and unrolled") {
  const Dim n = sym("n");
  for (const Dim& s : {sym("s"), Dim(3)}) {
    const Feed x = fed({s, n, 3});
    const Feed lengths = fed({n}, i32);
    const Feed state = fed({2, n, 2});
    check_recurrence(RNN{}, {x, drawn({1, 2, 3}), drawn({1, 2, 2})}, 2);
    check_recurrence(RNN{.activation_alpha = Floats{0.5F, 2},
                         .activation_beta = Floats{0.25F},
                         .activations = {"LeakyRelu", "ScaledTanh"},
                         .clip = 2,
                         .direction = "bidirectional"},
                     {x, drawn({2, 2, 3}), drawn({2, 2, 2}), drawn({2, 4}), lengths, state}, 2);
    for (const std::int64_t resets_last : {0, 1}) {
      check_recurrence(GRU{.direction = "reverse", .linear_before_reset = resets_last, .layout = 1},
                       {fed({n, s, 3}), drawn({1, 6, 3}), drawn({1, 6, 2}), drawn({1, 12}), {}, fed({n, 1, 2})}, 2);
    }
    check_recurrence(LSTM{}, {x, drawn({1, 8, 3}), drawn({1, 8, 2}), drawn({1, 16})}, 3);
    check_recurrence(LSTM{.activations = Strings{"HardSigmoid", "Softsign", "Elu", "Sigmoid", "Affine", "Softplus"},
                          .clip = 1.5F,
                          .direction = "bidirectional",
                          .input_forget = s.is_constant() ? 1 : 0},
                     {x, drawn({2, 8, 3}), drawn({2, 8, 2}), {}, lengths, state, state, drawn({2, 6})}, 3);
  }
  const Feeds feeds{fed({129, 1, 3}), drawn({1, 2, 3}), drawn({1, 2, 2})};
  CHECK_THAT(single_node(RNN{}, feeds), DoesNotFire<RecurrenceUnrolled<RNN>>("static length"));
  CHECK_THAT(single_node(RNN{.activations = {"Gelu"}}, feeds), DoesNotFire<RecurrenceAsLoop<RNN>>("is unknown"));
  CHECK_THAT(single_node(RNN{.activations = {"ScaledTanh"}}, feeds),
             DoesNotFire<RecurrenceAsLoop<RNN>>("needs an alpha"));
  CHECK_THAT(single_node(RNN{.activations = {}}, feeds), DoesNotFire<RecurrenceAsLoop<RNN>>("activations"));
  CHECK_THAT(single_node(RNN{.clip = -1}, feeds), DoesNotFire<RecurrenceAsLoop<RNN>>("negative"));
}

TEST_CASE("Fourier transforms as matrix products") {
  const Dim s = sym("s");
  for (const Feed& length : {Feed(), one_number(5), one_number(8)}) {
    for (const auto& [op, parts] : {std::pair(DFT{}, 1), std::pair(DFT{}, 2), std::pair(DFT{.inverse = 1}, 2),
                                    std::pair(DFT{.onesided = 1}, 1), std::pair(DFT{.inverse = 1, .onesided = 1}, 2)}) {
      const auto before = single_node(op, {fed({2, s, 3, parts}), length, one_number(1)});
      check_on_finite_signals(before, rewritten<DftAsMatMul>(before));
    }
  }
  CHECK_THAT(single_node(DFT{}, {fed({1, 8193, 1})}), DoesNotFire<DftAsMatMul>("too large"));
  CHECK_THAT(single_node(DFT{}, {fed({1, 8, 1}), {}, fed({}, i64)}), DoesNotFire<DftAsMatMul>("not a constant"));
  CHECK_THAT(single_node(STFT{}, {fed({2, s, 1}), one_number(2), drawn({3})}), KeepsNumbers<StftAsDft>());
  CHECK_THAT(single_node(STFT{.onesided = 0}, {fed({s, 9, 2}), one_number(3), {}, one_number(4)}),
             KeepsNumbers<StftAsDft>());
  CHECK_THAT(single_node(STFT{}, {fed({1, 8}), one_number(2), drawn({4})}), DoesNotFire<StftAsDft>("rank 3"));
}

TEST_CASE("windows and the mel matrix by their formulas") {
  for (const Feed& size : {one_number(10), one_number(7, i32), one_number(0)}) {
    CHECK_THAT(single_node(HannWindow{}, {size}), KeepsNumbers<WindowViaCos<HannWindow>>());
    CHECK_THAT(single_node(HammingWindow{.periodic = 0}, {size}), KeepsNumbers<WindowViaCos<HammingWindow>>());
    CHECK_THAT(single_node(BlackmanWindow{.output_datatype = f64}, {size}),
               KeepsNumbers<WindowViaCos<BlackmanWindow>>());
  }
  CHECK_THAT(single_node(HannWindow{.output_datatype = i32}, {one_number(4)}),
             DoesNotFire<WindowViaCos<HannWindow>>("integers"));
  for (const double length : {16, 400}) {
    CHECK_THAT(single_node(MelWeightMatrix{}, {one_number(8), one_number(length), one_number(8192), one_number(20, f32),
                                               one_number(4096, f32)}),
               KeepsNumbers<MelWeightMatrixByDefinition>());
  }
}
