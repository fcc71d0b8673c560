#include "opmap/testing/cases.hpp"

#include <functional>
#include <set>

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/lower/detail/legality.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "support/graphs.hpp"

namespace kernel_cases {

struct Conv2d {
  std::array<int, 2> strides{1, 1};
  std::array<int, 4> pads{};
  int group = 1;
  static constexpr Schema schema{.domain = "cases",
                                 .name = "Conv2d",
                                 .inputs = {{"x", layout::nhwc}, {"w", layout::hwio}, optional("bias")},
                                 .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) {
    visit("strides", &Conv2d::strides);
    visit("pads", &Conv2d::pads);
    visit("group", &Conv2d::group);
  }
};

/// relu(x w + bias), which only its meaning tells.
struct Dense {
  static constexpr Schema schema{.domain = "cases", .name = "Dense", .inputs = {"x", "w", "bias"}, .outputs = {"y"}};
};

struct Undefined {
  static constexpr Schema schema{.domain = "cases", .name = "Undefined", .inputs = {"x"}, .outputs = {"y"}};
};

struct BlockedRelu {
  Ints sizes{};
  static constexpr Schema schema{.domain = "cases",
                                 .name = "BlockedRelu",
                                 .inputs = {{"x", layout::nc1hwc0()}},
                                 .outputs = {{"y", layout::nc1hwc0()}}};
  static constexpr void attributes(auto visit) { visit("sizes", &BlockedRelu::sizes); }
};

struct Blocked {
  using op_set = OpSet<BlockedRelu, layout::Pack, layout::Unpack>;
};

struct Chip {
  using op_set =
      OpSet<Conv2d, Dense, Undefined, ops::Add, ops::Clip, ops::MaxPool, ops::Gelu, ops::Einsum, ops::Softmax>;
  static constexpr auto limits = limit::rank(0, 4);
};

}  // namespace kernel_cases

namespace opmap {

template <>
struct Mapping<ops::Conv, kernel_cases::Chip>
    : MapTo<kernel_cases::Conv2d, Rename<&ops::Conv::strides, &kernel_cases::Conv2d::strides>,
            Rename<&ops::Conv::pads, &kernel_cases::Conv2d::pads>,
            Rename<&ops::Conv::group, &kernel_cases::Conv2d::group>, Require<&ops::Conv::auto_pad, "NOTSET">,
            Default<&ops::Conv::dilations>, Ignore<&ops::Conv::kernel_shape>> {};

template <>
struct Mapping<ops::Relu, kernel_cases::Blocked>
    : MapTo<kernel_cases::BlockedRelu, FromShape<"X", &kernel_cases::BlockedRelu::sizes>> {};

template <>
struct Decomposition<kernel_cases::Dense> {
  using emits = OpSet<ops::MatMul, ops::Add, ops::Relu>;
  static Replacement apply(Builder<emits>& b, Node<kernel_cases::Dense> dense) {
    return b(ops::Relu{}, b(ops::Add{}, b(ops::MatMul{}, dense.input(0), dense.input(1)), dense.input(2)));
  }
};

template <>
struct Support<kernel_cases::Conv2d, kernel_cases::Chip> {
  static constexpr auto limits =
      limit::all(limit::dtypes({f32, f32, f32, f32}, {f16, f16, f16, f16}), limit::constant<"w">,
                 limit::aligned<"x">(3, 16), limit::aligned<"y">(3, 8), limit::size<"w">(0, 1, 7),
                 limit::range<&kernel_cases::Conv2d::strides>(1, 3), limit::one_of<&kernel_cases::Conv2d::group>(1, 4));
};

template <>
struct Support<kernel_cases::Dense, kernel_cases::Chip> {
  static constexpr auto limits =
      limit::all(limit::dtype({f32}), limit::rank<"x">(2, 3), limit::rank<"w">(2, 2), limit::rank<"bias">(1, 1),
                 limit::size<"w">(0, 8, 4096), limit::aligned<"w">(1, 32));
};

template <>
struct Support<ops::MaxPool, kernel_cases::Chip> {
  static constexpr auto limits = limit::all(limit::dtype<"X">({f32, i8}), limit::unused<"Indices">,
                                            limit::one_of<&ops::MaxPool::kernel_shape>(2, 3, 13));
};

template <>
struct Support<ops::Softmax, kernel_cases::Chip> {
  static constexpr auto limits = limit::size<"input">(-1, 1, 1e9);
};

}  // namespace opmap

static_assert(opmap::valid<kernel_cases::Chip>);

namespace kernel_cases {

namespace detail = opmap::detail;
using Found = Cases<Chip::op_set>;

Found checked(Found cases) {
  const detail::TargetTable table = detail::table_of<Chip>();
  for (const auto& each : cases) {
    INFO(each.description);
    validate(each.graph);
    CHECK(each.graph.nodes().size() == 1);
    CHECK_FALSE(detail::Legality(table, 0, 0).violation(each.node()));
    CHECK(opmap::evaluate(each.graph, each.inputs) == each.expected);
  }
  return cases;
}

bool some(const Found& cases, const std::function<bool(const AnyNode&)>& holds) {
  return std::any_of(cases.begin(), cases.end(), [&](const auto& each) { return holds(each.node()); });
}

template <class Ops>
opmap::Strings descriptions(const Cases<Ops>& cases) {
  opmap::Strings texts;
  for (const auto& each : cases) texts.push_back(each.description);
  return texts;
}

TEST_CASE("the cases of a mapped op with layouts reach the ends of its limits") {
  const Found cases = checked(cases_for<Chip, Conv2d>());
  CHECK(cases.missed.empty());
  CHECK(some(cases, [](const AnyNode& n) { return n.output().dtype() == f16; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).dim(3) == 16; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).dim(3) == 48; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.output().dim(3) == 24; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(1).dim(0) == 7; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).dim(1) != n.input(0).dim(2); }));
  CHECK(some(cases, [](const AnyNode& n) { return !n.input(2); }));
  CHECK(some(cases, [](const AnyNode& n) { return static_cast<bool>(n.input(2)); }));
  CHECK(some(cases, [](const AnyNode& n) { return Node<Conv2d>(n)->group == 4; }));
  CHECK(some(cases, [](const AnyNode& n) { return Node<Conv2d>(n)->strides[1] == 3; }));
  CHECK(some(cases, [](const AnyNode& n) { return Node<Conv2d>(n)->pads[0] != Node<Conv2d>(n)->pads[2]; }));
}

TEST_CASE("the last block of a blocked input is padded with zeros") {
  const auto cases = cases_for<Blocked, BlockedRelu>({.limits = {limit::dtype({f32})}});
  CHECK(cases.size() > 1);
  for (const auto& each : cases) {
    INFO(each.description);
    const std::vector<double> x = each.inputs[0].to_vector();
    const auto filled = static_cast<std::size_t>(std::ssize(x) - std::count(x.begin(), x.end(), 0.0));
    CHECK(each.inputs[0].shape().back() == 16);
    CHECK(filled == opmap::element_count(Node<BlockedRelu>(each.node())->sizes));
  }
}

TEST_CASE("the sizes that a meaning ties together move together") {
  const Found cases = checked(cases_for<Chip, Dense>());
  CHECK(cases.missed.empty());
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).dim(-1) == 4096; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(2).dim(0) == 96; }));
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).rank() == 3; }));
}

TEST_CASE("the cases of standard ops have each rank, broadcast and word") {
  const Found sums = checked(cases_for<Chip, ops::Add>({.limits = {limit::dtype({f32, i8})}}));
  for (std::int64_t rank = 0; rank <= 4; ++rank)
    CHECK(some(sums, [=](const AnyNode& n) { return n.input(0).rank() == rank; }));
  for (std::size_t k = 0; k < 2; ++k)
    CHECK(some(sums, [=](const AnyNode& n) { return n.input(k).shape() != n.output().shape(); }));
  CHECK(some(sums, [](const AnyNode& n) { return n.output().dtype() == i8; }));
  CHECK_FALSE(some(sums, [](const AnyNode& n) { return n.output().dtype() == f16; }));

  CHECK(checked(cases_for<Chip, ops::MaxPool>()).missed.empty());
  CHECK(some(cases_for<Chip, ops::Gelu>(), [](const AnyNode& n) { return Node<ops::Gelu>(n)->approximate == "tanh"; }));
}

TEST_CASE("the usual ops of an engine need no hints") {
  detail::TargetTable table;
  for (const char* op : {"Div",
                         "Log",
                         "Acos",
                         "Clip",
                         "Where",
                         "Cast",
                         "ConvTranspose",
                         "AveragePool",
                         "Gemm",
                         "BatchNormalization",
                         "LayerNormalization",
                         "GroupNormalization",
                         "Split",
                         "ReduceMean",
                         "Concat",
                         "Transpose",
                         "Reshape",
                         "Slice",
                         "Gather",
                         "Pad",
                         "TopK"}) {
    INFO(op);
    const detail::OpDescriptor& row = *detail::find_standard_descriptor(op);
    table.ops[row.id].is_supported = true;
    const opmap::Strings texts = descriptions(detail::generate_cases(table, row, {}));
    CHECK(std::set(texts.begin(), texts.end()).size() >= 8);
  }
}

TEST_CASE("cases keep what ONNX demands beyond the shape rules") {
  for (const auto& each : cases_for<Chip, ops::MaxPool>({.seed = 3})) {
    const Node<ops::MaxPool> pool(each.node());
    const Ints pads = pool->pads.value_or(Ints());
    for (std::size_t k = 0; k < pads.size(); ++k) CHECK(pads[k] < pool->kernel_shape[k % pool->kernel_shape.size()]);
  }
  for (const auto& each : cases_for<Chip, ops::Clip>())
    CHECK((!each.node().input(1) || each.node().input(1).rank() == 0));
}

TEST_CASE("a seed fixes the cases") {
  const Found cases = cases_for<Chip, ops::Gelu>({.seed = 1});
  const Found again = cases_for<Chip, ops::Gelu>({.seed = 1});
  CHECK(descriptions(cases) == descriptions(again));
  CHECK(cases.all.back().inputs == again.all.back().inputs);
  CHECK(descriptions(cases) != descriptions(cases_for<Chip, ops::Gelu>({.seed = 2})));
}

TEST_CASE("an example is a start where guesses fail, and what is not found is said") {
  CHECK_THROWS_WITH((cases_for<Chip, ops::Einsum>()),
                    ContainsSubstring("no case was found for Einsum") && ContainsSubstring("CaseOptions::example"));
  const auto example = binary(ops::Einsum{.equation = "ij,kj->ki"}, {2, 3}, {4, 3});
  const Found cases = checked(cases_for<Chip, ops::Einsum>({.example = example}));
  CHECK(cases.all[0].description == "Einsum<equation=ij,kj->ki>(f32[2,3], f32[4,3]) -> f32[4,2]");
  CHECK(some(cases, [](const AnyNode& n) { return n.input(0).dim(1) != 3; }));

  CHECK_THROWS_WITH((cases_for<Chip, ops::Add>({.example = example})), ContainsSubstring("has no node of Add"));
  CHECK_THROWS_WITH((cases_for<Chip, Undefined>()),
                    ContainsSubstring("neither a reference decomposition nor a Kernel"));
  CHECK_THROWS_WITH((cases_for<Chip, ops::Gelu>({.limits = {limit::rank(5, 5)}})),
                    ContainsSubstring("in which the rank"));
  CHECK(cases_for<Chip, ops::Softmax>().missed == opmap::Strings{"axis -1 of 'input' must be 1000000000"});
}

}  // namespace kernel_cases
