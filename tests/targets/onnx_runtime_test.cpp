#include "opmap/targets/onnx_runtime.hpp"

#include "opmap/lower/convert.hpp"
#include "support/spelling.hpp"

namespace spelling {
namespace {

using namespace opmap::ops;
namespace microsoft = opmap::microsoft;
using opmap::targets::OnnxRuntime;

Term conv(Term x) { return x.through(Conv{}, weights(x, x.rank() == 4 ? Ints{3, 3, 1, 1} : Ints{3, 3, 1})); }
Term gemm(Term x) { return x.through(Gemm{.transB = 1}, weights(x, {4, 8})); }
Term swapped(Term x) { return x.through(Transpose{.perm = Ints{0, 2, 1}}); }

std::string without_noise(std::string text) {
  for (const std::string noise : {"com.microsoft::", " "}) {
    for (std::size_t at = text.find(noise); at != std::string::npos; at = text.find(noise))
      text.erase(at, noise.size());
  }
  return text;
}

struct StandardOnly {
  using op_set = opmap::AnyOp;
  using source_ops = microsoft::Ops;
};

/// Each result must also come back to standard ops.
void check_conversions(int opset, const std::vector<Case>& cases) {
  for (const Case& each : cases) {
    const Graph<> source = each.graph();
    const Graph<> result = opmap::convert<OnnxRuntime>(source, {.opset = opset}).value();
    CHECK(without_noise(structure(result)) == without_noise(each.expected));
    CHECK_THAT(result, ComputesTheSameAs(source));
    const Graph<> back = opmap::convert<StandardOnly>(result).value();
    for (const AnyNode& node : back.nodes()) CHECK(node.schema().domain.empty());
    CHECK_THAT(back, ComputesTheSameAs(source));
  }
}

}  // namespace

TEST_CASE("the onnxruntime target fuses into Conv and Gemm") {
  check_conversions(
      17, {{[](Term x) { return clip(conv(x), 0, 6); },
            "y = FusedConv<activation=Clip, activation_params=[0,6], dilations=[1], kernel_shape=[1], pads=[0,0],"
            " strides=[1]>(x, f32[3,3,1])"},
           {[](Term x) { return relu(x + conv(x)); },
            "y = FusedConv<activation=Relu, dilations=[1], kernel_shape=[1], pads=[0,0], strides=[1]>"
            "(x, f32[3,3,1], _, x)"},
           {[](Term x) { return x + conv(x); }, "y = Add(x, Conv(x, f32[3,3,1,1]))", {1, 3, 2, 2}},
           {[](Term x) { return gemm(x).through(LeakyRelu{.alpha = 0.5}); },
            "y = FusedGemm<activation=LeakyRelu, activation_alpha=0.5, transB=1>(x, f32[4,8])",
            {2, 8}},
           {[](Term x) { return clip(gemm(x), 0, 6); }, "y = Clip(Gemm<transB=1>(x, f32[4,8]), 0, 6)", {2, 8}},
           {[](Term x) { return relu(gemm(x)); }, "y = Relu(Gemm<transB=1>(x, f64[4,8]))", {2, 8}, f64}});
  check_misses<microsoft::FuseConvSum>({{[](Term x) { return conv(x) + weights(x, {8}); }, "may broadcast"}});
  check_misses<microsoft::FuseConvActivation>({
      {[](Term x) { return relu(x.through(microsoft::FusedConv{"Tanh"}, weights(x, {3, 3, 1}))); }, "already"},
      {[](Term x) {
         const Term w = x.beside(generate_tensor(i8, {3, 3, 1}));
         return relu(x.through(Conv{}, w.through(DequantizeLinear{}, x.beside(2))));
       },
       "not quantized"},
  });
}

TEST_CASE("the onnxruntime target fuses into MatMul") {
  check_conversions(
      17, {{[](Term x) { return matmul(x * 4, swapped(other(x))) / 8; }, "y = FusedMatMul<alpha=0.5, transB=1>(x, u)"},
           {[](Term x) { return matmul(swapped(x), x); }, "y = FusedMatMul<transA=1>(x, x)", {2, 3, 8}},
           {[](Term x) { return matmul(swapped(x), x); }, "y = MatMul(Transpose<perm=[0,2,1]>(x), x)"}});
  check_misses<microsoft::FuseMatMulOperands>({
      {[](Term x) { return matmul(x, kept(swapped(x))); }, "for it alone"},
      {[](Term x) { return matmul(x, x.through(Transpose{})); }, "for it alone", {2, 2, 2}},
  });
  check_misses<microsoft::FuseMatMulScale>({
      {[](Term x) { return matmul(x, x) * 1e30; }, "moderate", {2, 2}},
      {[](Term x) { return matmul(x, x) * weights(x, {1, 1, 1}); }, "moderate", {2, 2}},
  });
  const Case batch{
      [](Term x) { return x.through(microsoft::FusedMatMul{1, true, false, true, true}, x); }, "", {4, 2, 3}};
  CHECK_THAT(batch.graph(),
             RewritesTo<opmap::Decomposition<microsoft::FusedMatMul>>(
                 "y = MatMul(Transpose<perm=[1,2,0]>(x), Transpose<perm=[1,0,2]>(x))", {.compare_numbers = false}));
}

TEST_CASE("the onnxruntime target has Gelu and Swish at every opset") {
  for (const int opset : {13, 24}) {
    check_conversions(opset,
                      {{[](Term x) { return (weights(x, {8}) + x).through(Gelu{}); }, "y = BiasGelu(x, f32[8])"},
                       {[](Term x) { return (x + weights(x, {8})).through(Gelu{"tanh"}); }, "y = FastGelu(x, f32[8])"},
                       {[](Term x) { return (x + weights(x, {3, 1})).through(Gelu{}); }, "y = Gelu(Add(x, f32[3,1]))"},
                       {[](Term x) { return x * sigmoid(x); }, "y = QuickGelu<alpha=1>(x)"}});
  }
}

}  // namespace spelling
