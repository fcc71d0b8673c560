// OPMAP_TRIALS=20000 runs more trials than the few that are quick.

#include <cstdlib>
#include <iterator>
#include <set>
#include <sstream>

#include "opmap/describe/profile.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "support/graphs.hpp"

namespace random_targets {

using opmap::Strings;
using opmap::detail::cat;

/// A computed input of this shape, a constant that takes the dtype of those, or one that keeps its own.
struct Operand {
  std::optional<opmap::Shape> shape{};
  Tensor constant{};
  bool keeps_dtype = false;
};

Operand in(opmap::Shape shape) { return {std::move(shape)}; }
Operand weights(const Ints& shape) { return {{}, generate_tensor(f32, shape, 7)}; }
Operand number(double value) { return {{}, Tensor::scalar(f32, value)}; }
Operand fixed(Tensor tensor) { return {{}, std::move(tensor), true}; }
Operand list(const Ints& values) { return fixed(Tensor::list(values)); }

struct Sample {
  std::string op;
  std::vector<Operand> inputs;
  opmap::Attributes attributes{};
  std::size_t outputs = 1;
};

Strings words_in(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>()};
}

std::vector<Sample> samples(const Dim& n) {
  const auto is = [](const char* name, std::int64_t value) { return opmap::Attribute{name, value}; };
  const Operand matrix = in({n, 6});
  const Operand image = in({n, 4, 4, 6});
  const opmap::Attribute window{"kernel_shape", Ints{2, 3}};
  const opmap::Attribute pads{"pads", Ints{1, 0, 1, 2}};
  const Tensor rows = Tensor::of(i64, {2, 2}, {2, 0, 1, -1});
  std::vector<Sample> all{
      {"Clip", {matrix, number(0), number(2)}},
      {"Pow", {matrix, number(2)}},
      {"PRelu", {matrix, weights({6})}},
      {"Gemm", {matrix, weights({4, 6}), weights({4})}, {is("transB", 1)}},
      {"MatMul", {image, weights({6, 2})}},
      {"Einsum", {matrix, in({6, 3})}, {{"equation", std::string("ij,jk->ki")}}},
      {"Conv", {image, weights({2, 4, 2, 3}), weights({2})}, {pads}},
      {"Conv", {in({n, 4, 6}), weights({4, 2, 3})}, {is("group", 2)}},
      {"ConvTranspose", {image, weights({4, 2, 2, 3})}, {{"strides", Ints{2, 1}}}},
      {"MaxPool", {image}, {window, pads}},
      {"AveragePool", {image}, {window, pads}},
      {"LayerNormalization", {matrix, weights({6}), weights({6})}},
      {"RMSNormalization", {matrix, weights({6})}},
      {"InstanceNormalization", {image, weights({4}), weights({4})}},
      {"GroupNormalization", {image, weights({4}), weights({4})}, {is("num_groups", 2)}},
      {"LRN", {image}, {is("size", 3)}},
      {"GRU", {in({3, n, 2}), weights({1, 6, 2}), weights({1, 6, 2})}, {is("hidden_size", 2)}, 2},
      {"LSTM", {in({3, n, 2}), weights({1, 8, 2}), weights({1, 8, 2})}, {is("hidden_size", 2)}, 3},
      {"Attention", {image, image, image}, {is("is_causal", 1)}},
      {"Resize", {image, {}, fixed(Tensor::of(f32, {4}, {1, 1, 2, 2}))}},
      {"CumSum", {matrix, fixed(Tensor::scalar(i64, 1))}},
      {"TopK", {matrix, list({2})}, {}, 2},
      {"ArgMax", {matrix}, {is("axis", 1)}},
      {"ArgMin", {matrix}, {is("axis", 1), is("select_last_index", 1)}},
      {"Concat", {matrix, matrix}, {is("axis", 1)}},
      {"Split", {matrix, list({2, 4})}, {is("axis", 1)}, 2},
      {"Slice", {matrix, list({1}), list({5}), list({1}), list({2})}},
      {"Pad", {matrix, list({0, 1, 1, 2})}},
      {"Pad", {matrix, list({0, 1, 0, 2})}, {{"mode", std::string("reflect")}}},
      {"Gather", {matrix, fixed(rows)}, {is("axis", 1)}},
      {"GatherElements", {in({3, 2}), fixed(rows)}},
      {"GatherND", {in({3, 2, n}), fixed(rows)}},
      {"ScatterElements", {in({4, 2}), fixed(rows), in({2, 2})}},
      {"Tile", {matrix, list({2, 3})}},
      {"Expand", {matrix, list({2, 1, 6})}},
      {"Reshape", {matrix, list({0, 2, 3})}},
      {"Unsqueeze", {matrix, list({1})}},
      {"Squeeze", {in({n, 1}), list({1})}},
      {"Where", {fixed(Tensor::of(boolean, {6}, {1, 0, 0, 1, 1, 0})), matrix, in({6})}},
      {"DepthToSpace", {image}, {is("blocksize", 2)}},
      {"SpaceToDepth", {image}, {is("blocksize", 2)}},
  };
  const auto add = [&](const char* ops, const std::vector<Operand>& inputs) {
    for (const std::string& op : words_in(ops)) all.push_back({op, inputs});
  };
  add("Abs Acos Acosh Asin Asinh Atan Atanh Ceil Celu Cos Cosh Elu Erf Exp Expm1 Floor Gelu HardSigmoid HardSwish "
      "Hardmax "
      "IsInf IsNaN LeakyRelu Log Log1p LogCumSumExp LogSoftmax LpNormalization Mish Neg Not Reciprocal Relu Round Selu "
      "Shrink Sigmoid "
      "Sign Sin Sinh Size Softmax Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu Transpose Trilu",
      {matrix});
  add("Add And Div Equal Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mul Or Sub Sum Xor", {matrix, in({6})});
  add("ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare",
      {matrix, list({1})});
  add("GeGLU SwiGLU", {matrix, matrix});
  add("Flatten GlobalAveragePool GlobalMaxPool", {image});
  return all;
}

/// At `dtype` if the op takes that, and else at the first that it does.
Graph<> graph_of(const Sample& sample, DType dtype) {
  namespace detail = opmap::detail;
  const detail::OpDescriptor& row = *detail::find_standard_descriptor(sample.op);
  const opmap::DTypeSet taken = row.schema->inputs[sample.op == "Where" ? 1 : 0].types.tensors;
  if (!taken.contains(dtype) || (sample.op == "Resize" && !is_float(dtype)))
    dtype = taken.contains(f32) ? f32 : boolean;
  const auto module = std::make_shared<detail::Module>();
  GraphBuilder<> b(module);
  detail::Arguments arguments;
  for (const auto& [shape, constant, keeps_dtype] : sample.inputs) {
    if (shape)
      arguments.add(b.input(cat('x', arguments.inputs.size()), dtype, *shape));
    else
      arguments.add(!constant || keeps_dtype ? constant : Tensor::of(dtype, constant.shape(), constant.to_vector()));
  }
  detail::BuilderBase base(module->main, detail::boundary, detail::no_record);
  for (const Value y : base.add(row, detail::make_op(row, sample.attributes), arguments, sample.outputs))
    b.output(cat('y', y.id()), y);
  return b.finish();
}

struct Drawn {
  std::set<std::string> ops;
  std::set<std::string> narrow;  ///< These take only f32, i64 and bool.
  std::string profile;
};

/// Lacks few of the ops that most routes end in, or nearly every target would refuse.
Drawn draw_target(opmap::detail::Draws& draws) {
  const Strings basic = words_in(
      "Abs Add And Cast Concat Div Equal Exp Expand Floor Gather Less Log MatMul Max Mul Not Pad "
      "Range ReduceMax ReduceSum Reshape Shape Slice Sqrt Sub Transpose Where");
  const double of_basic = 0.85 + (draws.unit() * 0.15);
  const double of_others = draws.unit() * 0.5;
  const double of_limits = draws.unit() < 0.5 ? 0 : 0.3;
  Drawn drawn;
  Strings entries;
  for (opmap::detail::OpId id = 0; id < opmap::ops::count; ++id) {
    const std::string op(opmap::detail::standard_descriptor(id).schema->name);
    if (draws.unit() >= (std::count(basic.begin(), basic.end(), op) > 0 ? of_basic : of_others)) continue;
    drawn.ops.insert(op);
    Strings members;
    if (op != "Cast" && draws.unit() < of_limits) {
      drawn.narrow.insert(op);
      members.emplace_back(R"("tensors": {"dtypes": ["f32", "i64", "bool"]})");
    }
    if (draws.unit() < of_limits / 2) members.emplace_back(R"("broadcast": "none")");
    if (draws.unit() < of_limits) members.emplace_back(R"("cost": 9)");
    entries.push_back(cat('"', op, "\":{", opmap::detail::join(members), '}'));
  }
  const int opset = std::array{11, 13, 18, 24, 29}[static_cast<std::size_t>(draws.unit() * 5)];
  drawn.profile = cat(R"({"format":1,"opset":)", opset, R"(,"ops":{)", opmap::detail::join(entries, ","), "}}");
  return drawn;
}

void check_legal(const Graph<>& graph, const Drawn& target) {
  for (const AnyNode& node : graph.nodes()) {
    INFO(node.label());
    CHECK(target.ops.contains(node.op_name()));
    for (const Value y : target.narrow.contains(node.op_name()) ? node.outputs() : Values())
      CHECK((!y || opmap::DTypeSet{f32, i64, boolean}.contains(y.dtype())));
    for (std::size_t k = 0; k < node.body_count(); ++k) check_legal(node.body(k), target);
  }
}

TEST_CASE("any set of ops gives a refusal with a reason, or only legal ops and the same numbers") {
  const char* wanted = std::getenv("OPMAP_TRIALS");
  const std::uint64_t trials = wanted != nullptr ? std::stoul(wanted) : 400;
  const std::array pools{samples(3), samples(sym("n"))};
  std::uint64_t converted = 0, lowered = 0;
  for (std::uint64_t seed = 0; seed < trials; ++seed) {
    opmap::detail::Draws draws(seed);
    const Sample& sample = pools[draws.unit() < 0.5 ? 0 : 1][seed % pools[0].size()];
    const DType dtype =
        std::array{f32, f32, f32, f16, i64, i32, i8, boolean}[static_cast<std::size_t>(draws.unit() * 8)];
    const Graph<> source = graph_of(sample, dtype);
    const Drawn target = draw_target(draws);
    INFO("seed " << seed << ": " << sample.op << " on " << to_string(source.inputs()[0].type()) << "\n"
                 << target.profile);

    const auto conversion = convert(source, opmap::parse_profile(target.profile, "drawn.json"));
    const opmap::Report& report = conversion.report();
    for (const auto& refusal : report.refusals) {
      CHECK_FALSE(refusal.text.empty());
      CHECK(refusal.text.size() < 1200);
      CHECK_THAT(refusal.text, !ContainsSubstring("the search stopped"));
    }
    if (!conversion) continue;
    const Graph<> result = conversion.value();
    validate(result);
    check_legal(result, target);
    Strings rules;
    for (const auto& rewrite : report.rewrites) rules.push_back(rewrite.rule);
    INFO("rules: " << opmap::detail::join(rules));
    CHECK_THAT(result, ComputesTheSameAs(source));
    ++converted;
    lowered += rules.empty() ? 0 : 1;
  }
  CHECK(converted > trials * 2 / 3);
  CHECK(lowered > trials / 2);
}

}  // namespace random_targets
