#include "opmap/layout/packing.hpp"

#include <functional>

#include "opmap/eval/evaluate.hpp"
#include "opmap/layout/io_layout.hpp"
#include "opmap/lower/in_layout.hpp"
#include "support/graphs.hpp"

namespace blocky {

inline constexpr opmap::Lanes eight{.of_wider = 8};

struct Conv5d {
  Ints image_sizes{};
  Ints filter_sizes{};
  static constexpr Schema schema{
      .domain = "blocky",
      .name = "Conv5d",
      .inputs = {{"x", layout::nc1hwc0(eight)}, {"w", layout::fractal_z(eight)}, optional("bias")},
      .outputs = {{"y", layout::nc1hwc0(eight)}}};
  static constexpr void attributes(auto visit) {
    visit("image_sizes", &Conv5d::image_sizes);
    visit("filter_sizes", &Conv5d::filter_sizes);
  }
};

struct Device {
  using op_set = OpSet<Conv5d, layout::Pack, layout::Unpack, layout::ClearPadding, ops::Relu, ops::Exp, ops::Log,
                       ops::Sigmoid, ops::Add, ops::Mul, ops::Div, ops::Concat, ops::ReduceMax, ops::Softmax>;
};

}  // namespace blocky

template <>
struct opmap::Mapping<ops::Conv, blocky::Device>
    : MapTo<blocky::Conv5d, FromShape<"X", &blocky::Conv5d::image_sizes>, FromShape<"W", &blocky::Conv5d::filter_sizes>,
            Default<&ops::Conv::auto_pad>, Default<&ops::Conv::dilations>, Default<&ops::Conv::group>,
            Default<&ops::Conv::pads>, Default<&ops::Conv::strides>, Ignore<&ops::Conv::kernel_shape>> {};

namespace blocky {
namespace {

using opmap::Layout;
using opmap::Shape;

/// Packs 1, 2, 3... and expects each number at `place(index)`, and zeros everywhere else.
void check_packing(const Layout& format, DType dtype, const Ints& shape, const Ints& stored,
                   const std::function<Ints(const Ints&)>& place) {
  std::vector<double> numbers(opmap::element_count(shape));
  std::vector<double> expected(opmap::element_count(stored));
  for (std::size_t k = 0; k < numbers.size(); ++k) {
    Ints index(shape.size());
    auto rest = static_cast<std::int64_t>(k);
    for (std::size_t axis = shape.size(); axis-- > 0; rest /= shape[axis]) index[axis] = rest % shape[axis];
    const Ints at = place(index);
    std::int64_t offset = 0;
    for (std::size_t axis = 0; axis < stored.size(); ++axis) offset = (offset * stored[axis]) + at[axis];
    expected[static_cast<std::size_t>(offset)] = numbers[k] = static_cast<double>(1 + (k % 127));
  }
  const Shape dims(shape.begin(), shape.end());
  const Graph<> there_and_back = graph([&](GraphBuilder<>& b) {
    const Value packed = to_layout(b, b.input("x", dtype, dims), format);
    CHECK(packed.shape() == Shape(stored.begin(), stored.end()));
    return Values{packed, from_layout(b, packed, format, dims)};
  });
  const Tensor x = Tensor::of(dtype, shape, numbers);
  const std::vector<Tensor> results = evaluate(there_and_back, {x});
  CHECK(results[0] == Tensor::of(dtype, stored, expected));
  CHECK(results[1] == x);
}

TEST_CASE("blocked layouts put each element where their formulas say") {
  for (const auto& row : {std::pair(f32, 8), std::pair(f16, 16), std::pair(i8, 32)}) {
    const DType dtype = row.first;
    const std::int64_t c0 = row.second;
    const std::int64_t c1 = (35 + c0 - 1) / c0;
    check_packing(layout::nc1hwc0(eight), dtype, {2, 35, 3, 4}, {2, c1, 3, 4, c0},
                  [&](const Ints& i) { return Ints{i[0], i[1] / c0, i[2], i[3], i[1] % c0}; });
    check_packing(layout::fractal_z(eight), dtype, {18, 35, 2, 3}, {c1 * 6, 2, 16, c0}, [&](const Ints& i) {
      return Ints{(i[1] / c0 * 6) + (i[2] * 3) + i[3], i[0] / 16, i[0] % 16, i[1] % c0};
    });
    check_packing(layout::fractal_nz(eight), dtype, {2, 17, 35}, {2, c1, 2, 16, c0},
                  [&](const Ints& i) { return Ints{i[0], i[2] / c0, i[1] / 16, i[1] % 16, i[2] % c0}; });
  }
  check_packing(layout::hwio, f32, {2, 3, 4, 5}, {4, 5, 3, 2},
                [](const Ints& i) { return Ints{i[2], i[3], i[1], i[0]}; });
}

TEST_CASE("a tag spells a layout, and nothing else is one") {
  using namespace opmap::detail::layouts;
  for (const auto& [format, tag] : {std::pair(layout::nhwc, "acdb"), std::pair(layout::nc1hwc0(eight), "aBcd8b"),
                                    std::pair(layout::fractal_z(), "(Bcd)A16a16b")}) {
    CHECK(to_string(Format(format, 4, f32)) == tag);
    CHECK(parse_format(tag) == Format(format, 4, f32));
  }
  CHECK(to_string(Format(layout::fractal_nz(), 3, i8)) == "aCB16b32c");
  for (const char* tag : {"", "abb", "abd", "aBcd", "abcd8b", "aBcd0b", "aBcd256b", "aB8b8b", "a(bc)", "abcdefgh", "é"})
    CHECK_THROWS_AS(parse_tag(tag), opmap::Error);
}

TEST_CASE("sizes that do not fit a packed tensor are an error") {
  for (const Ints& sizes : {Ints{-1, 17, -1, -1}, Ints{-1, 0, -1, -1}, Ints{-1, 9}, Ints{1, 9, 3, 3}})
    CHECK_THROWS_AS(unary(layout::Unpack{"aBcd8b", sizes}, {1, 2, 3, 3, 8}), opmap::Error);
}

Value mixed(GraphBuilder<>& b, Value x, std::int64_t channels) {
  return b(ops::Conv{}, x, generate_tensor(f32, {channels, *x.dim(1).constant(), 1, 1}));
}

TEST_CASE("blocked tensors stay blocked between convolutions, and their padding never shows") {
  struct Case {
    std::int64_t channels;
    std::size_t unpacks;
    std::size_t clears;
    Value (*between)(GraphBuilder<>& b, Value y);
  };
  using B = GraphBuilder<>;
  const std::vector<Case> cases{
      {5, 1, 0, [](B& b, Value y) { return b(ops::Relu{}, y); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Sigmoid{}, y); }},
      {8, 1, 0, [](B& b, Value y) { return b(ops::Sigmoid{}, y); }},
      {5, 1, 0, [](B& b, Value y) { return b(ops::Mul{}, y, b(ops::Sigmoid{}, y)); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Log{}, b(ops::Mul{}, y, y)); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Div{}, y, generate_tensor(f32, {5, 1, 1})); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Add{}, y, 1); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Add{}, y, generate_tensor(f32, {3})); }},
      {5, 1, 0, [](B& b, Value y) { return b(ops::Add{}, y, generate_tensor(f32, {5, 1, 1})); }},
      {5, 1, 1, [](B& b, Value y) { return b(ops::Softmax{.axis = 3}, y); }},
      {5, 2, 0, [](B& b, Value y) { return b(ops::Softmax{.axis = 1}, y); }},
      {5, 2, 0, [](B& b, Value y) { return b(ops::ReduceMax{}, y, Ints{1}); }},
      {5, 1, 0, [](B& b, Value y) { return b(ops::ReduceMax{}, y, Ints{3}); }},
      {5, 2, 0, [](B& b, Value y) { return b(ops::Concat{1}, y, y); }},
      {8, 1, 0, [](B& b, Value y) { return b(ops::Concat{1}, y, mixed(b, y, 3)); }},
      {8, 1, 1, [](B& b, Value y) { return b(ops::Concat{1}, y, b(ops::Sigmoid{}, mixed(b, y, 3))); }},
  };
  for (const Case& each : cases) {
    const Graph<> source = graph<f32>(
        {sym("n"), 3, 2, 3}, [&](B& b, Value x) { return mixed(b, each.between(b, mixed(b, x, each.channels)), 4); });
    const auto conversion = opmap::convert<Device>(source, {.simplify = false});
    auto counts = conversion.report().ops_after;
    INFO(structure(conversion.value()));
    CHECK(counts["opmap.layout::Pack"] == each.unpacks);
    CHECK(counts["opmap.layout::Unpack"] == each.unpacks);
    CHECK(counts["opmap.layout::ClearPadding"] == each.clears);
    CHECK_THAT(Graph<>(conversion.value()), ComputesTheSameAs(source));
  }
}

TEST_CASE("the padding of a blocked input is not trusted") {
  const Graph<> source = graph<f32>({1, 5, 2, 3}, [](GraphBuilder<>& b, Value x) { return mixed(b, x, 4); });
  const Graph<> moved = opmap::convert<Device>(with_io_layouts(source, {{layout::nc1hwc0(eight)}})).value();
  CHECK(moved.nodes().size() == 2);
  CHECK(moved.nodes()[0].is<layout::ClearPadding>());
}

struct Anything {
  using op_set = opmap::AnyOp;
};

TEST_CASE("on request a standard op becomes one with layouts, and keeps its attributes") {
  const Graph<> source = unary(ops::Conv{.pads = Ints{1, 0, 1, 0}}, {1, 5, 2, 3}, generate_tensor(f32, {4, 5, 3, 1}));
  const opmap::ConvertOptions options{.layout = in_layout(layout::nhwc, layout::hwio)};
  const Graph<> result = opmap::convert<Anything>(source, options).value();
  const std::string text = structure(result);
  INFO(text);
  for (const char* part : {"pads=[1,0,1,0]", "input_formats=[acdb,cdba]", "output_formats=[acdb]", "f32[3,1,5,4]"})
    CHECK(text.find(part) != std::string::npos);
  CHECK_THAT(result, ComputesTheSameAs(source));
}

TEST_CASE("a typed graph cannot be asked for ops outside its set") {
  CHECK_THROWS_AS(opmap::convert<Device>(unary(ops::Relu{}, {1}), {.layout = in_layout(layout::nhwc)}), opmap::Error);
}

}  // namespace
}  // namespace blocky
