#include "network/run_op.hpp"

namespace opmap::test {
namespace {

TEST_CASE("normalizations") {
  const Tensor ones = all({2}, 1), zeros = all({2}, 0);
  // The mean of the squares minus the square of the mean would lose this variance in float.
  gives(ops::LayerNormalization{.epsilon = 0}, {tensor({2}, {1e7, 1e7 + 2}), ones}, tensor({2}, {-1, 1}));
  gives(ops::LayerNormalization{}, {all({0, 2}, 0), ones}, all({0, 2}, 0));
  check_same(run_all(ops::LayerNormalization{}, {tensor({1, 2}, {1, 3}, f16), all({2}, 1, f16)}, 2)[1], all({1, 1}, 2));
  gives(ops::RMSNormalization{.epsilon = 0}, {tensor({2}, {1, -7}), all({1}, 5)}, tensor({2}, {1, -7}));
  gives(ops::GroupNormalization{.epsilon = 0, .num_groups = 1}, {tensor({1, 2}, {1, 3}), tensor({2}, {2, 3}), ones},
        tensor({1, 2}, {-1, 4}));
  gives(ops::InstanceNormalization{}, {all({1, 2, 0}, 0), ones, zeros}, all({1, 2, 0}, 0));
  gives(ops::LpNormalization{.axis = 0, .p = 1}, {tensor({2, 2}, {-1, 0, 3, 0})}, tensor({2, 2}, {-0.25, 0, 0.75, 0}));
  // An even window reaches further up than down.
  gives(ops::LRN{.alpha = 2, .beta = 1, .bias = 0, .size = 2}, {tensor({1, 2, 1}, {1, 2})},
        tensor({1, 2, 1}, {0.2, 0.5}));

  const Tensor one = all({1}, 1);
  const ops::BatchNormalization training{.epsilon = 0, .momentum = 0.5, .training_mode = 1};
  const Tensors trained = run_all(training, {tensor({2}, {1, 5}), one, one, one, one}, 3);
  check_same(trained[0], tensor({2}, {0, 2}));
  check_same(trained[1], all({1}, 2));
  check_same(trained[2], all({1}, 2.5));

  refuses(ops::BatchNormalization{}, {all({1, 2}, 0), ones, ones, ones, one}, "input_var has the shape [1], not [2]");
  refuses(ops::GroupNormalization{.num_groups = 3}, {all({1, 2}, 0), ones, ones}, "do not divide");
  refuses(ops::LayerNormalization{}, {one, ones}, "does not broadcast");
  refuses(ops::MeanVarianceNormalization{}, {ones}, "axis 2 is outside");
}

TEST_CASE("softmax and losses") {
  gives(ops::Softmax{}, {tensor({3, 2}, {1e30, 1e30, -inf, 0, -inf, -inf})},
        tensor({3, 2}, {0.5, 0.5, 0, 1, not_a_number, not_a_number}));
  gives(ops::Softmax{}, {tensor({2}, {1, not_a_number})}, all({2}, not_a_number));
  gives(ops::Softmax{}, {all({2, 0}, 0)}, all({2, 0}, 0));
  gives(ops::LogSoftmax{.axis = 0}, {tensor({2, 1}, {0, -2000})}, tensor({2, 1}, {0, -2000}));
  gives(ops::Hardmax{}, {tensor({2, 2}, {-inf, -inf, 1, not_a_number})}, tensor({2, 2}, {1, 0, 0, 1}));
  gives(ops::NegativeLogLikelihoodLoss{.ignore_index = 9, .reduction = "sum"},
        {all({2, 2}, -3), tensor({2}, {9, 1}, i64)}, all({}, 3));

  refuses(ops::Softmax{.axis = 1}, {all({2}, 0)}, "axis 1 is outside");
  refuses(ops::SoftmaxCrossEntropyLoss{}, {all({1, 2}, 0), all({1}, 2, i64)}, "class 2 is not one of 2");
}

TEST_CASE("recurrences") {
  // With these weights the state is the sum of the inputs so far.
  const Tensor x = tensor({3, 2, 1}, {1, 1, 2, 2, 4, 4}), one = all({1, 1, 1}, 1), both = all({2, 1, 1}, 1);
  const ops::RNN sums{.activations = {"Relu", "Relu"}, .direction = "bidirectional"};
  const Tensors ragged = run_all(sums, {x, both, both, gap, tensor({2}, {3, 2}, i32)}, 2);
  check_same(ragged[0], tensor({3, 2, 2, 1}, {1, 1, 7, 3, 3, 3, 6, 2, 7, 0, 4, 0}));
  check_same(ragged[1], tensor({2, 2, 1}, {7, 3, 7, 3}));
  const ops::RNN clipped{
      .activation_alpha = Floats{2}, .activation_beta = Floats{1}, .activations = {"Affine"}, .clip = 4, .layout = 1};
  gives(clipped, {all({1, 2, 1}, 2), one, one}, tensor({1, 2, 1, 1}, {5, 9}));

  // i = 0.25, o = 0.5, f = 1 - i and the candidate is 8, so c = 0.75 * 4 + 0.25 * 8.
  const ops::LSTM coupled{.activations = Strings{"Relu", "Relu", "Relu"}, .input_forget = 1};
  const Tensors cell = run_all(
      coupled, {one, tensor({1, 4, 1}, {0.25, 0.5, 9, 8}), all({1, 4, 1}, 0), gap, gap, gap, all({1, 1, 1}, 4)}, 3);
  check_same(cell[1], all({1, 1, 1}, 2.5));
  check_same(cell[2], all({1, 1, 1}, 5));

  // z = 0 and r = 0.5; the recurrent bias of 2 is reset only if the product comes first.
  for (const std::int64_t product_first : {0, 1}) {
    const ops::GRU gru{.activations = Strings{"Relu", "Relu"}, .linear_before_reset = product_first};
    const Tensors inputs{
        one, tensor({1, 3, 1}, {0, 0.5, 0}), tensor({1, 3, 1}, {0, 0, 4}), tensor({1, 6}, {0, 0, 0, 0, 0, 2}), gap,
        one};
    gives(gru, inputs, all({1, 1, 1, 1}, product_first != 0 ? 3 : 4));
  }

  refuses(ops::RNN{}, {x, one, one, gap, all({2}, 4, i32)}, "not within 3 steps");
  refuses(ops::LSTM{}, {x, one, one}, "W has the shape [1,1,1], not [1,4,1]");
  refuses(ops::RNN{.activations = {"Gelu"}}, {x, one, one}, "must be one of");
}

TEST_CASE("attention") {
  const Tensor q = all({1, 1, 1, 1}, 1), k = tensor({1, 1, 2, 1}, {0, 5}), v = tensor({1, 1, 2, 1}, {2, 4});
  gives(ops::Attention{.is_causal = 1}, {q, k, v}, all({1, 1, 1, 1}, 2));
  gives(ops::Attention{}, {q, k, v, tensor({1, 2}, {0, 1}, boolean)}, all({1, 1, 1, 1}, 4));
  gives(ops::Attention{}, {q, k, v, all({1, 2}, -inf)}, all({1, 1, 1, 1}, 0));
  gives(ops::Attention{}, {q, k, v, all({1, 2}, 0, boolean)}, all({1, 1, 1, 1}, 0));
  // In a static cache the query is the last valid key.
  gives(ops::Attention{.is_causal = 1, .scale = 0}, {q, k, v, gap, gap, gap, Tensor::list({2})}, all({1, 1, 1, 1}, 3));
  gives(ops::Attention{.left_window_size = 0}, {q, k, v, gap, gap, gap, Tensor::list({2})}, all({1, 1, 1, 1}, 4));
  gives(ops::Attention{.right_window_size = 0}, {q, k, v}, all({1, 1, 1, 1}, 2));
  gives(ops::Attention{}, {q, k, v, all({1, 2}, -1e9)}, all({1, 1, 1, 1}, 3));
  gives(ops::Attention{}, {all({1, 1, 0, 1}, 0), k, v}, all({1, 1, 0, 1}, 0));
  // The query sees the past and itself.
  gives(ops::Attention{.is_causal = 1, .scale = 0}, {q, q, all({1, 1, 1, 1}, 9), gap, k, v}, all({1, 1, 1, 1}, 5));

  refuses(ops::Attention{}, {q, k, q}, "do not fit together");
  refuses(ops::Attention{}, {q, k, v, all({3, 2}, 0)}, "does not broadcast");
  refuses(ops::Attention{.kv_num_heads = 2, .q_num_heads = 2}, {all({1, 1, 3}, 0), k, v}, "does not split");
  const Tensor pair = tensor({1, 1, 1, 2}, {1, 2}), cos = all({1, 1}, 0), sin = all({1, 1}, 1);
  gives(ops::RotaryEmbedding{}, {pair, cos, sin, all({1, 1}, 0, i64)}, tensor({1, 1, 1, 2}, {-2, 1}));
  refuses(ops::RotaryEmbedding{}, {pair, cos, sin, all({1, 1}, 1, i64)}, "out of range");
}

}  // namespace
}  // namespace opmap::test
