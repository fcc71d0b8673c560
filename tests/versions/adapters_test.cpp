#include <cmath>

#include "file/model_text.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "support/catch.hpp"

using namespace model_text;

namespace {

/// One node, whose output `y` is the model's.
std::shared_ptr<Module> one_node(int opset, std::string_view inputs, std::string_view node) {
  return import_model(model(opset, cat("(", inputs, ") => (y) {", node, "}")));
}

AnyNode first_node(const Module& module) { return {module.main, module.main.node_ids().at(0)}; }

struct Case {
  int from;
  int to;
  const char* inputs;
  const char* node;
  const char* expected;
};

constexpr const char* image = "f32[1,2,4,4] x";
constexpr const char* matrix = "f32[2,3] x";
constexpr const char* scattered = "f32[3] x, i64[1] i, f32[1] u";
constexpr const char* normalized = "f32[1,2,4] x, f32[2] s";

// clang-format off
const std::vector<Case> adapted{
    {29, 13, "f32[2,2] x", "y = Gemm(x, x)", "y = Gemm(x, x)"},
    {29, 29, "f32[2] x, f32[2,2] w", "y = Gemm<transA=1>(x, w)", "y = Gemm<transA=1>(x, w)"},
    {29, 28, "f32[5,3,2] x, f32[2,2] w", "y = Gemm(x, w)", "y = MatMul(x, w)"},
    {17, 29, "i64[] n", "y = HammingWindow(n)", "y = HammingWindow<alpha=0.54347825, beta=0.45652175>(n)"},
    {28, 13, image, "y = SpaceToDepth<blocksize=2, mode='DCR'>(x)", "y = SpaceToDepth<blocksize=2>(x)"},
    {25, 23, image, "y = Attention<left_window_size=-1>(x, x, x)", "y = Attention(x, x, x)"},
    {18, 27, "i32[2] x", "y = ReduceLogSum(x)", "y = ReduceLogSum(x)"},
    {6, 7, "f32[2,3] x, f32[3] b", "y = Add<broadcast=1, axis=1>(x, b)", "y = Add(x, b)"},
    {6, 13, "f32[2,3] x, f32[2] b", "y = Sub<broadcast=1, axis=0>(x, b)", "y_Unsqueeze_output = Unsqueeze(b, [1]); y = Sub(x, y_Unsqueeze_output)"},
    {7, 6, "f32[2,3] x, f32[3] b", "y = Less(x, b)", "y = Less<broadcast=1>(x, b)"},
    {6, 7, "f32[1,2,2] x, f32[2] s", "y = PRelu(x, s)", "y_Unsqueeze_output = Unsqueeze<axes=[1]>(s); y = PRelu(x, y_Unsqueeze_output)"},
    {6, 11, matrix, "y = Clip<max=6.0>(x)", "y = Clip(x, _, f32[]{6})"},
    {6, 11, "f64[2] x", "y = Clip<min=0.0>(x)", "y = Clip(x, f64[]{0}, f64[]{3.4028234663852886e+38})"},
    {11, 6, "f64[2] x", "y = Clip(x, f64[]{0})", "y = Clip<max=inf, min=0>(x)"},
    {13, 6, "f32[2,2] x", "y = Gemm<beta=2.0>(x, x)", "y = Gemm<broadcast=1>(x, x, f32[]{0})"},
    {6, 15, normalized, "y = BatchNormalization<is_test=1>(x, s, s, s, s)", "y = BatchNormalization(x, s, s, s, s)"},
    {15, 6, normalized, "y = BatchNormalization(x, s, s, s, s)", "y = BatchNormalization<is_test=1>(x, s, s, s, s)"},
    {7, 13, matrix, "y, mask = Dropout<ratio=0.25>(x)", "y = Dropout(x, f32[]{0.25})"},
    {13, 6, matrix, "y = Dropout<seed=1>(x, f32[]{0.25}, bool[]{0})", "y = Dropout<is_test=1, ratio=0.25>(x)"},
    {14, 6, "f32[2,1,1] x, f32[1,1,1] w", "y = RNN<hidden_size=1>(x, w, w)", "y = RNN<hidden_size=1, output_sequence=1>(x, w, w)"},
    {22, 6, image, "y, i = MaxPool<kernel_shape=[2,2], dilations=[1,1], storage_order=1>(x)", "y = MaxPool<kernel_shape=[2,2]>(x)"},
    {22, 6, image, "y = AveragePool<kernel_shape=[2,2], dilations=[1,1], count_include_pad=1>(x)", "y = AveragePool<kernel_shape=[2,2]>(x)"},
    {22, 21, "f32[1,1,2] x", "y = MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x)", "y = MaxPool<kernel_shape=[1], strides=[2]>(x)"},
    {22, 21, "f32[1,1,5,4] x", "y = MaxPool<kernel_shape=[2,3], strides=[2,2], pads=[1,1,1,1], ceil_mode=1>(x)",
     "y = MaxPool<ceil_mode=1, kernel_shape=[2,3], pads=[1,1,0,1], strides=[2,2]>(x)"},
    {11, 13, matrix, "y = Softmax(x)", "y = Softmax<axis=1>(x)"},
    {11, 13, "f32[1,5,1,1] x", "y = Softmax(x)", "y = Softmax<axis=1>(x)"},
    {11, 13, "f32[n,2,3] x", "y = Softmax(x)",
     "y_Reshape_output = Reshape(x, [0,6]); y_output = Softmax<axis=1>(y_Reshape_output); y = Reshape(y_output, [0,2,3])"},
    {11, 14, "f32[2,n,m] x", "y = Softmax(x)",
     "y_Flatten_output = Flatten(x); y_output = Softmax<axis=1>(y_Flatten_output); y_Shape_output = Shape(x); y = Reshape<allowzero=1>(y_output, y_Shape_output)"},
    {13, 9, image, "y = LogSoftmax(x)", "y = LogSoftmax<axis=3>(x)"},
    {11, 9, image, "y = Hardmax<axis=-2>(x)", "y = Hardmax<axis=2>(x)"},
    {13, 9, matrix, "y = Concat<axis=-1>(x, x)", "y = Concat<axis=1>(x, x)"},
    {13, 9, matrix, "y = Unsqueeze(x, [-1,0])", "y = Unsqueeze<axes=[3,0]>(x)"},
    {11, 13, image, "y = Squeeze<axes=[0]>(x)", "y = Squeeze(x, [0])"},
    {11, 18, matrix, "y = ReduceMean<axes=[-1], keepdims=0>(x)", "y = ReduceMean<keepdims=0>(x, [-1])"},
    {13, 9, matrix, "y = ReduceSum<noop_with_empty_axes=1>(x, [-1])", "y = ReduceSum<axes=[1]>(x)"},
    {18, 13, matrix, "y = ReduceMax(x, [])", "y = ReduceMax(x)"},
    {9, 13, matrix, "y = Slice<starts=[1], ends=[2], axes=[1]>(x)", "y = Slice(x, [1], [2], [1])"},
    {13, 9, matrix, "y = Slice(x, [1], [2], [-1], [1])", "y = Slice<axes=[1], ends=[2], starts=[1]>(x)"},
    {9, 11, matrix, "y, i = TopK<k=2>(x)", "y, i = TopK(x, [2])"},
    {11, 18, matrix, "y, z = Split(x)", "y, z = Split<num_outputs=2>(x)"},
    {13, 18, "f32[n] x", "y, z = Split(x)",
     "y_Shape_output = Shape(x); y_Gather_output = Gather(y_Shape_output, [0,0]); "
     "y_Div_output = Div(y_Gather_output, i64[]{2}); y, z = Split(x, y_Div_output)"},
    {18, 11, "f32[7] x", "y, z, w = Split<num_outputs=3>(x)", "y, z, w = Split<split=[3,3,1]>(x)"},
    {10, 11, "f16[2] x", "y = Pad<pads=[1,0], value=2.0>(x)", "y = Pad(x, [1,0], f16[]{2})"},
    {18, 10, matrix, "y = Pad(x, [1,2], f32[]{5}, [-1])", "y = Pad<pads=[0,1,0,2], value=5>(x)"},
    {14, 13, matrix, "y = Reshape<allowzero=1>(x, [3,-1])", "y = Reshape(x, [3,-1])"},
    {15, 13, matrix, "y = Shape<end=2>(x)", "y = Shape(x)"},
    {9, 18, scattered, "y = Scatter(x, i, u)", "y = ScatterElements(x, i, u)"},
    {18, 9, scattered, "y = ScatterElements(x, i, u)", "y = Scatter(x, i, u)"},
    {6, 13, image, "y = Upsample<height_scale=2.0, width_scale=3.0, mode='bilinear'>(x)",
     "y = Resize<coordinate_transformation_mode=asymmetric, mode=linear>(x, _, f32[4]{1,1,2,3})"},
    {9, 11, "f32[2] x, f32[1] s", "y = Upsample(x, s)",
     "y = Resize<coordinate_transformation_mode=asymmetric, nearest_mode=floor>(x, f32[0]{}, s)"},
    {10, 13, matrix, "y = Resize(x, f32[2]{1,0.5})",
     "y = Resize<coordinate_transformation_mode=asymmetric, nearest_mode=ceil>(x, _, f32[2]{1,0.5})"},
    {10, 7, matrix, "y = Resize(x, f32[2]{1,2})", "y = Upsample<scales=[1,2]>(x)"},
    {11, 13, matrix, "y = Resize(x, f32[0]{}, f32[0]{}, [2,6])", "y = Resize(x, _, _, [2,6])"},
    {18, 13, matrix, "y = Resize<axes=[1]>(x, _, _, [6])", "y = Resize(x, _, _, [2,6])"},
    {18, 13, matrix, "y = Resize<axes=[1,0]>(x, _, f32[2]{2,3})", "y = Resize(x, _, f32[2]{3,2})"},
    {10, 16, "f32[1,2,4,4] x, f32[1,4] r", "y = RoiAlign(x, r, [0])", "y = RoiAlign<coordinate_transformation_mode=output_half_pixel>(x, r, [0])"},
    {16, 20, "f32[1,2,4,2] x", "y = GridSample<mode='bicubic'>(x, x)", "y = GridSample<mode=cubic>(x, x)"},
    {20, 16, "f32[1,2,4,2] x", "y = GridSample(x, x)", "y = GridSample(x, x)"},
    {17, 20, "f32[1,4,4,1] x", "y = DFT(x)", "y = DFT(x, _, i64[]{1})"},
    {20, 17, "f32[1,4,4,1] x", "y = DFT(x)", "y = DFT<axis=2>(x)"},
    {21, 10, matrix, "y = QuantizeLinear<output_dtype=3, axis=0>(x, f32[]{2})", "y = QuantizeLinear(x, f32[]{2}, i8[]{0})"},
    {24, 6, matrix, "y = Cast<to=6, saturate=0>(x)", "y = Cast<to=6>(x)"},
};

const std::vector<Case> refused{
    {7, 6, "f32[3] x, f32[2,3] b", "y = Add(x, b)", "cannot broadcast the first input"},
    {8, 7, "f32[3] x, f32[2,3] b", "y = Max(x, b)", "cannot broadcast"},
    {7, 6, "f32[1,2,2] x, f32[2] s", "y = PRelu(x, s)", "along the channels"},
    {14, 13, "i8[2] x", "y = Add(x, x)", "does not allow i8[2] for 'A'"},
    {12, 11, "f32[2] x, f64[2] e", "y = Pow(x, e)", "'Y' must be f32"},
    {13, 10, "f32[2] x, f32[] low", "y = Clip(x, low)", "'min' is not a constant"},
    {13, 10, "f64[2] x", "y = Clip(x, f64[]{0.1})", "does not fit a float"},
    {13, 11, image, "y = Softmax<axis=1>(x)", "only along the last axis"},
    {13, 9, "f32 x", "y = ArgMax<axis=-1>(x)", "the rank is unknown"},
    {18, 13, matrix, "y = ReduceMax<noop_with_empty_axes=1>(x)", "noop_with_empty_axes=1 needs opset 18"},
    {13, 9, matrix, "y = Slice(x, [0], [3], [1], [2])", "no steps"},
    {11, 10, matrix, "y, i = TopK<largest=0>(x, [1])", "largest=0 needs opset 11"},
    {18, 13, "f32[n] x", "y, z = Split<num_outputs=2>(x)", "needs equal parts"},
    {19, 18, "f32[2] x", "y = Pad<mode='wrap'>(x, [1,1])", "no mode 'wrap'"},
    {14, 13, "f32[0,3] x", "y = Reshape<allowzero=1>(x, [3,0])", "allowzero=1 needs opset 14"},
    {15, 13, matrix, "y = Shape<start=1>(x)", "start=1 needs opset 15"},
    {18, 16, scattered, "y = ScatterElements<reduction='max'>(x, i, u)", "no reduction 'max'"},
    {11, 9, scattered, "y = ScatterElements(x, [-1], u)", "no negative indices"},
    {13, 10, matrix, "y = Resize(x, _, f32[2]{1,2})", "only asymmetric"},
    {10, 9, matrix, "y = Resize<mode='linear'>(x, f32[2]{1,0.5})", "not to shrink"},
    {16, 13, "f32[1,2,4,4] x, f32[1,4] r", "y = RoiAlign(x, r, [0])", "'half_pixel'"},
    {20, 16, "f32[1,1,2,2,3] x", "y = GridSample(x, x)", "rank 4"},
    {13, 10, matrix, "y = QuantizeLinear(x, f32[3]{1,2,3})", "one scale"},
    {13, 10, matrix, "y = Dropout(x, _, bool[]{1})", "no training mode"},
    {13, 10, matrix, "z, y = Dropout(x)", "its mask is used"},
    {21, 18, normalized, "y = GroupNormalization<num_groups=2>(x, s, s)", "deprecated"},
    {19, 18, image, "y = AveragePool<kernel_shape=[2,2], dilations=[2,2]>(x)", "dilations=[2,2] needs opset 19"},
    {9, 8, matrix, "y = Scan<num_scan_inputs=1, body=(a) => (b) { b = Neg(a) }>(x)", "has a batch axis"},
    {11, 10, "bool[] c", "y = If<then_branch=() => (p) { p = [1] }, else_branch=() => (q) { q = [1,2] }>(c)", "the same shapes"},
    {6, 5, matrix, "y = Relu(x)", "no version of Relu older than 6"},
    {25, 24, image, "y = Attention<right_window_size=0>(x, x, x)", "right_window_size=0 needs opset 25"},
    {28, 27, image, "y = SpaceToDepth<blocksize=2, mode='CRD'>(x)", "needs opset 28"},
    {28, 27, matrix, "y = Mod(x, x)", "floats without fmod"},
    {28, 27, "u8[2] x", "y = BitShift<direction='LEFT'>(x, u8[]{8})", "a shift by 8"},
    {27, 28, "i32[2] x", "y = ReduceLogSum(x)", "does not allow i32"},
    {29, 28, "i64[] n", "y = HammingWindow(n)", "25/46"},
    {29, 28, scattered, "y = ScatterElements<reduction='mean'>(x, i, u)", "no reduction 'mean'"},
    {29, 28, "f32[1,2,2] x", "z, s, y = LinearAttention<q_num_heads=1, kv_num_heads=1, update_rule='linear'>(x, x, x)", "'states'"},
    {28, 29, "f32[2] x, f32[2,2] w", "y = Gemm(x, w)", "would not give a matrix"},
    // These stay opaque.
    {9, 12, matrix, "z, y = Dropout(x)", "its mask is used"},
    {9, 14, normalized, "y, m, v, a, b = BatchNormalization(x, s, s, s, s)", "training mode"},
    {6, 7, normalized, "y = BatchNormalization(x, s, s, s, s)", "training mode"},
    {13, 14, matrix, "y = Gelu(x)", "opset 13 has no such op"},
    {4, 6, matrix, "y = Reshape<shape=[6]>(x)", "adapts no version older"},
};
// clang-format on

void check_round_trip(const Case& example) {
  const auto module = one_node(example.from, example.inputs, example.node);
  const std::string op = model(example.from, cat("() => () {", example.node, "}")).graph.nodes[0].op_type;
  for (const bool is_normalized : {false, true}) {
    if (is_normalized) normalize_node(module->main, first_node(*module).id());
    CHECK(why_inexpressible(first_node(*module), example.from).value_or("").empty());
    const FileGraph graph = export_model(*module, example.from).graph;
    REQUIRE(graph.nodes.size() == 1);
    CHECK(graph.nodes[0].op_type == op);
  }
}

std::vector<double> result(int opset, std::string_view node, const std::vector<Tensor>& inputs) {
  Strings declared;
  for (const Tensor& input : inputs) declared.push_back(cat(Type(input), " x", declared.size()));
  return evaluate(Graph<>(one_node(opset, join(declared), node)), inputs)[0].to_vector();
}

Tensor floats(const Ints& shape, const std::vector<double>& elements) { return Tensor::of(f32, shape, elements); }

}  // namespace

TEST_CASE("a node is respelt for another opset") {
  for (const Case& example : adapted) {
    INFO(example.node << " from " << example.from << " to " << example.to);
    const auto module = one_node(example.from, example.inputs, example.node);
    CHECK(text(*module, example.to) == example.expected);
    CHECK(output_type(*import_model(export_model(*module, example.to))).substr(0, 3) ==
          output_type(*module).substr(0, 3));
    if (!is_legacy(first_node(*module))) CHECK_FALSE(why_inexpressible(first_node(*module), example.to));
    check_round_trip(example);
  }
}

TEST_CASE("a node that an opset cannot express is refused with the reason") {
  for (const Case& example : refused) {
    INFO(example.node << " from " << example.from << " to " << example.to);
    const auto module = one_node(example.from, example.inputs, example.node);
    CHECK_THAT(why_inexpressible(first_node(*module), example.to).value_or(""), ContainsSubstring(example.expected));
    CHECK_THROWS_WITH(export_model(*module, example.to), ContainsSubstring(example.expected));
    check_round_trip(example);
  }
}

TEST_CASE("a mode that opset 13 dropped is not saved there") {
  const auto module = one_node(
      11, matrix, "y = Resize<coordinate_transformation_mode='tf_half_pixel_for_nn'>(x, f32[0]{}, f32[2]{1,2})");
  CHECK_NOTHROW(export_model(*module, 12));
  CHECK_THROWS_WITH(export_model(*module, 13), ContainsSubstring("dropped"));
}

TEST_CASE("an opaque node saves wherever its schema is the same") {
  const auto module = one_node(9, normalized, "y, m, v, a, b = BatchNormalization(x, s, s, s, s)");
  CHECK(text(*module, 13) == "y, m, v, a, b = BatchNormalization(x, s, s, s, s)");
}

TEST_CASE("nodes in subgraphs are adapted too") {
  const auto module = one_node(10, "f32[2] x, bool[] c", R"(y = If<then_branch=() => (p) { p = Clip<min=0.0>(x) },
                                                                   else_branch=() => (q) { q = Softmax<axis=0>(x) }>(c))");
  CHECK(text(*module, 13) == "y = If<else_branch={q = Softmax<axis=0>(x)}, then_branch={p = Clip(x, f32[]{0})}>(c)");
}

TEST_CASE("old forms keep their old meanings") {
  using Numbers = std::vector<double>;
  CHECK(result(11, "y = Softmax(x0)", {floats({1, 2, 2}, {3, 3, 3, 3})}) == Numbers{0.25, 0.25, 0.25, 0.25});
  CHECK(result(11, "y = Hardmax(x0)", {floats({1, 2, 2}, {1, 2, 4, 3})}) == Numbers{0, 0, 1, 0});
  CHECK(result(6, "y = Add<broadcast=1, axis=0>(x0, x1)", {floats({2, 2}, {1, 2, 3, 4}), floats({2}, {10, 20})}) ==
        Numbers{11, 12, 23, 24});
  CHECK(result(6, "y = PRelu(x0, x1)", {floats({1, 2, 2}, {-1, -1, -1, -1}), floats({2}, {2, 3})}) ==
        Numbers{-2, -2, -3, -3});
  // Rows 0, 2/3 and 4/3 round down; columns 0 and 5/3 round up.
  CHECK(result(10, "y = Resize(x0, x1)", {floats({2, 4}, {1, 2, 3, 4, 5, 6, 7, 8}), floats({2}, {1.5, 0.6})}) ==
        Numbers{1, 3, 1, 3, 5, 7});
  CHECK(result(18, "y = GroupNormalization<num_groups=2, epsilon=0.0>(x0, x1, x2)",
               {floats({1, 4, 1}, {0, 2, 5, 3}), floats({2}, {2, 3}), floats({2}, {10, 20})}) ==
        Numbers{8, 12, 23, 17});
}

TEST_CASE("Scan at opset 8 runs once for each element of a batch") {
  const char* scan = R"(k = f32[]{2}
    last, y = Scan<num_scan_inputs=1, directions=[1], body=(s, e) => (t, u) { t = Add(s, e)  u = Mul(t, k) }>(_, x0, x1))";
  CHECK(result(8, scan, {floats({2}, {0, 100}), floats({2, 2}, {1, 2, 3, 4})}) == std::vector<double>{4, 6, 208, 214});
  const auto module = one_node(8, "f32[2] x0, f32[2,3] x1", scan);
  CHECK(output_type(*module) == "f32[2,3]");
  for_each_store(module->main, [](Store& store) {
    for (const NodeId id : store.node_ids()) {
      normalize_node(store, id);
      CHECK_FALSE(why_inexpressible(AnyNode(store, id), 8));
    }
  });
  CHECK(text(*module) ==
        "last, y = Scan<body={t = Add(s, e); u = Mul(t, k)}, directions=[1], num_scan_inputs=1>(_, x0, x1)");
}
