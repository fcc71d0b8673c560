#include "file/model_text.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

using namespace model_text;

namespace {

struct Scale {
  float factor = 1;
  static constexpr Schema schema{.domain = "my", .name = "Scale", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("factor", &Scale::factor); }
};

struct Newer {
  static constexpr Schema schema{
      .domain = "my", .name = "Newer", .inputs = {"x"}, .outputs = {"y"}, .versions = {1, 2}};
};

}  // namespace

template <>
struct opmap::Decomposition<Scale> {
  using emits = OpSet<ops::Mul>;
  static Replacement apply(Builder<emits>& b, Node<Scale> node) { return b(ops::Mul{}, node.input(0), node->factor); }
};

TEST_CASE("nodes are sorted, and otherwise keep their order") {
  CHECK(text(*import_model(model(18, "(f32[2] x) => (y) { y = Add(a, b)  b = Neg(a)  a = Abs(x)  z = Exp(x) }"))) ==
        "a = Abs(x); b = Neg(a); y = Add(a, b); z = Exp(x)");
  const auto module = import_model(model(18, R"((f32[2] x, bool[] c) => (y) {
    y = If<then_branch=() => (p) { p = Neg(late) }, else_branch=() => (q) { q = Abs(x) }>(c)  late = Exp(x) })"));
  CHECK(text(*module) == "late = Exp(x); y = If<else_branch={q = Abs(x)}, then_branch={p = Neg(late)}>(c)");
}

TEST_CASE("a long chain in reverse order needs no deep recursion") {
  FileModel file = model(18, "(f32[2] v0) => (v50000) {}");
  for (int k = 50000; k > 0; --k)
    file.graph.nodes.push_back({.op_type = "Neg", .inputs = {cat('v', k - 1)}, .outputs = {cat('v', k)}});
  const FileGraph graph = export_model(*import_model(file), {}).graph;
  REQUIRE(graph.nodes.size() == 50000);
  CHECK(graph.nodes[0].inputs == Strings{"v0"});
}

TEST_CASE("a broken graph is refused by name") {
  const std::vector<std::pair<const char*, const char*>> cases{
      {"a = Add(x, y)  y = Relu(a)", "cycle: Relu 'y' reads 'a'"},
      {"y = Add(x, ghost)", "Add 'y': nothing defines its input 'ghost'"},
      {"z = Neg(x)", "nothing defines the output 'y'"},
      {"y = Neg(x)  y = Abs(x)", "'y' is defined twice"},
      {"y = Neg(w)  w = [1]  w = [2]", "'w' is defined twice"},
      {"x = Constant<value_int=1>()  y = Neg(x)", "'x' is defined twice"},
      {"y = Softmax<axis='last'>(x)", "'axis' must be int, not string"},
      {"y = Softmax<axis=0, axis=0>(x)", "'axis' is given twice"},
      {"y = Softmax<axis=7>(x)", "axis 7"},
      {"y = Concat(x, x)", "'axis' is missing"},
      {"y = Reshape<allowzero=1>(x, [2])", "version 5 of Reshape has no attribute 'allowzero'"},
      {"y = Squeeze(x, [0])", "takes at most 1"},
      {"y = MatMul(x)", "'B' is missing"},
      {"y = Elu<alpha=@a>(x)", "outside any function"},
      {"y = Constant<value_int=1, value_float=1.0>()", "exactly one attribute"},
      {"y = If<then_branch=() => (x) {}>(x)", "'else_branch' is missing"},
  };
  for (const auto& [nodes, message] : cases) {
    INFO(nodes);
    CHECK_THROWS_WITH(import_model(model(12, cat("(f32[2] x) => (y) {", nodes, "}"))), ContainsSubstring(message));
  }
  CHECK_THROWS_WITH(import_model(model(30, "(f32[2] x) => (x) {}")), ContainsSubstring("opset 30 is newer than 29"));
  CHECK_THROWS_WITH(import_model({}), ContainsSubstring("no opset"));
}

TEST_CASE("a wrong dtype is refused however deep its subgraph is") {
  CHECK_THROWS_WITH(bound(model(18, R"((bool[] c, i32[2] n, f32[3,2] x) => (y) { y = If<
    else_branch=() => (q) { q = Abs(n) },
    then_branch=() => (p) {
      p = Scan<num_scan_inputs=1, body=(f32[2] sum, f32[2] row) => (next) { next = Add(sum, row) }>(n, x) }>(c) })")),
                    ContainsSubstring("must be i32 like the others"));
}

TEST_CASE("every form of Constant becomes a constant") {
  const auto module = import_model(model(18, R"(() => (y) {
    a = Constant<value_float=1.5>()  b = Constant<value_floats=[1.0,2.0]>()  c = Constant<value_int=3>()
    d = Constant<value_ints=[4]>()  e = Constant<value=u8[1]{5}>()  y = my.Use(a, b, c, d, e) })"));
  CHECK(text(*module) == "y = my.Use(f32[]{1.5}, f32[2]{1,2}, i64[]{3}, [4], u8[1]{5})");
}

TEST_CASE("an initializer that is also an input is a default from IR 4 on") {
  FileModel file = model(8, "(f32[2] x, f32[] k = f32[]{2}) => (y) { y = Mul(x, k) }");
  const Graph<> graph(import_model(file));
  REQUIRE(graph.inputs().size() == 2);
  CHECK_FALSE(graph.inputs()[1].is_constant());
  CHECK(graph.input_default(1).at(0) == 2);
  CHECK(export_model(module_of(graph), {}).graph.initializers.at(0).name == "k");

  file.ir_version = 3;
  const FileModel old = export_model(*import_model(file), {});
  CHECK(old.graph.inputs.size() == 1);
  CHECK(old.ir_version == 4);
}

TEST_CASE("subgraphs capture at any depth, and their own names shadow outer ones") {
  const Graph<> graph(import_model(model(18, R"((f32[2] x, bool[] c) => (y) {
    v = f32[2]{1,2}  w = f32[2]{3,4}
    y = Loop<body=(i64[] i, bool[] go, f32[2] v) => (go, u) {
      u = If<then_branch=() => (p) { p = Add(v, w) }, else_branch=() => (q) { q = Mul(w, w) }>(c) }>(i64[]{3}, _, x) })")));
  const AnyNode loop = graph.nodes()[0];
  REQUIRE(loop.captured_by(0).size() == 2);
  CHECK(loop.captured_by(0)[1].name() == "w");
  const AnyNode choice = loop.body(0).nodes()[0];
  CHECK(choice.captured_by(0)[0] == loop.body(0).inputs()[2]);
  CHECK(choice.captured_by(1).size() == 1);
  CHECK(choice.body(1).captures()[0].is_constant());
}

TEST_CASE("unnamed sizes are distinct, and annotations are hints for unknown ops only") {
  FileModel file = model(18, "(f32[?,?] x) => (y) { a = Neg(x)  b = my.Odd(a)  y = Abs(b) }");
  file.graph.value_infos = {{"a", Type(f32, {1, 1})}, {"b", Type(i32, {7})}};
  const Graph<> graph(import_model(file));
  const Value x = graph.inputs()[0];
  CHECK(x.dim(0) != x.dim(1));
  CHECK(graph.nodes()[0].output().shape() == x.shape());
  const Value hinted = graph.nodes()[1].output();
  CHECK((hinted.dtype() == i32 && hinted.rank() == 1 && !hinted.dim(0).is_constant()));
  CHECK(graph.nodes()[1].label() == "my::Odd 'b'");
  const FileGraph written = export_model(module_of(graph), {}).graph;
  REQUIRE(written.value_infos.size() == 2);
  CHECK(to_string(written.value_infos[1].type) == "i32[size@3]");
}

TEST_CASE("calls are inlined") {
  const auto inlined = [](const char* nodes, std::vector<FileFunction> functions) {
    return text(*bound(model(18, cat("(f32[2,3] x, bool[] c) => (y) {", nodes, "}"), std::move(functions))));
  };
  const FileFunction leaky = function("F", "<a=0.5> (p) => (q) { q = LeakyRelu<alpha=@a>(p) }");
  CHECK(inlined("y = my.F(x)", {leaky}) == "y = LeakyRelu<alpha=0.5>(x)");
  CHECK(inlined("y = my.F<a=0.25>(x)", {leaky}) == "y = LeakyRelu<alpha=0.25>(x)");
  CHECK(inlined("y = my.F(x)", {function("F", "(p) => (q) { q = Elu<alpha=@a>(p) }")}) == "y = Elu(x)");
  CHECK(inlined("y = my.G<b=2.0>(x)", {leaky, function("G", "(p) => (q) { h = my.F<a=@b>(p)  q = my.F(h) }")}) ==
        "y/h = LeakyRelu<alpha=2>(x); y = LeakyRelu<alpha=0.5>(y/h)");
  CHECK(inlined("y = my.Identity(x)", {function("Identity", "(p) => (q) { q = Neg(p) }")}) == "y = Neg(x)");
  CHECK(inlined("top = f32[]{1}  y = my.F(x)", {function("F", "(p, top) => (q) { q = Clip(p, _, top) }")}) ==
        "y = Clip(x)");
  CHECK(inlined("_, y = my.F(x)", {function("F", "(p) => (p, q, p) { q = Neg(p) }")}) == "y = Neg(x)");
  CHECK(inlined("y = my.F(x)", {function("F", "(p) => (q) { q = Unsqueeze<axes=[0]>(p) }", 11)}) ==
        "y = Unsqueeze(x, [0])");

  FileFunction other = function("F", "(p) => (q) { q = Abs(p) }");
  other.overload = "other";
  CHECK(inlined("h = my.F:other(x)  y = my.F(h)", {leaky, other}) == "h = Abs(x); y = LeakyRelu<alpha=0.5>(h)");

  const FileFunction choose =
      function("G", "(k, p) => (q) { q = If<then_branch=@yes, else_branch=() => (r) { r = my.F(p) }>(k) }");
  CHECK(inlined("y = my.G<yes=() => (t) { t = Neg(x) }>(c, x)", {leaky, choose}) ==
        "y = If<else_branch={r = LeakyRelu<alpha=0.5>(x)}, then_branch={t = Neg(x)}>(c)");
}

TEST_CASE("an inlined node knows its call") {
  const Graph<> graph(
      bound(model(18, "(f32[2] x) => (y) { y = my.F(x) }", {function("F", "(p) => (q) { q = Neg(p) }")})));
  CHECK(graph.nodes()[0].label() == "Neg (from my::F 'y')");
  CHECK(graph.nodes()[0].rules() == Strings{"my::F"});
}

TEST_CASE("calls that cannot be inlined are refused") {
  const auto call = [](const char* nodes, std::vector<FileFunction> functions) {
    bound(model(18, cat("(f32[2] x) => (y) {", nodes, "}"), std::move(functions)));
  };
  const FileFunction first = function("F0", "(p) => (q) { q = Sin(p) }");
  CHECK_THROWS_WITH(call("y = my.F0(x, x)", {first}), ContainsSubstring("its function takes 1"));
  CHECK_THROWS_WITH(call("y = my.F0(x)", {first, first}), ContainsSubstring("'my::F0' is defined twice"));
  CHECK_THROWS_WITH(call("y = my.F(x)", {function("F", "(p) => (q) { q = Neg(x) }")}), ContainsSubstring("input 'x'"));
  CHECK_THROWS_WITH(
      call("y = my.F(x)", {function("F", "(p) => (q) { q = my.G(p) }"), function("G", "(p) => (q) { q = my.F(p) }")}),
      ContainsSubstring("'my::F' is recursive"));
  CHECK_THROWS_WITH(call("y = my.F(x)", {function("F", "<a=@a> (p) => (q) { q = Elu<alpha=@a>(p) }")}),
                    ContainsSubstring("the default of an attribute refers"));
  std::vector<FileFunction> doubling{first};
  for (int k = 0; k < 40; ++k)
    doubling.push_back(function(cat('F', k + 1), cat("(p) => (q) { h = my.F", k, "(p)  q = my.F", k, "(h) }")));
  CHECK_THROWS_WITH(call("y = my.F40(x)", doubling), ContainsSubstring("would add more than"));
}

TEST_CASE("nodes behind a call or a custom op are typed once that is bound") {
  const std::string graph =
      "(f16[2,4] x) => (y) { a = my.Scale(x)  b = Clip<min=1.0>(a)  c = Softmax(b)  y, z = Split(c) }";
  for (const auto& module : {bound(model(10, graph), {&descriptor_of<Scale>()}),
                             bound(model(10, graph, {function("Scale", "(p) => (q) { q = Neg(p) }", 10)}))}) {
    const auto nodes = Graph<>(module).nodes();
    REQUIRE(nodes.size() == 4);
    CHECK(nodes[1].is<ops::Clip>());
    CHECK(nodes[1].input(1).dtype() == f16);
    CHECK(nodes[2].is<ops::Softmax>());
    CHECK(nodes[3].is<ops::Split>());
    CHECK(output_type(*module) == "f16[1,4]");
  }
}

TEST_CASE("a custom op is held against its struct") {
  const auto typed = [](const char* nodes) {
    return Graph<>(
        bound(model(18, cat("(f32[2] x) => (y) {", nodes, "}")), {&descriptor_of<Scale>(), &descriptor_of<Newer>()}));
  };
  CHECK((*typed("y = my.Scale<factor=3.0>(x)").nodes()[0].as<Scale>())->factor == 3);
  CHECK(typed("y = your.Scale(x)").nodes()[0].opaque() != nullptr);
  CHECK(typed("y = my.Newer(x)").nodes()[0].opaque() != nullptr);
  CHECK_THROWS_WITH(typed("y = my.Scale<facter=3.0>(x)"), ContainsSubstring("'y': Scale has no attribute 'facter'"));
  CHECK_THROWS_WITH(typed("y = my.Scale(x, x)"), ContainsSubstring("takes at most 1"));
}

TEST_CASE("custom ops are written with one function for each distinct meaning, and read back as themselves") {
  const std::string nodes = "a = my.Scale<factor=2.0>(x)  b = my.Scale<factor=3.0>(a)  y = my.Scale<factor=2.0>(b)";
  const FileModel file =
      export_model(*bound(model(13, "(f32[2] x) => (y) {" + nodes + "}"), {&descriptor_of<Scale>()}), {});
  CHECK(text(file.graph) == "a = my.Scale<factor=2>(x); b = my.Scale_1<factor=3>(a); y = my.Scale<factor=2>(b)");
  CHECK(file.functions.size() == 2);
  CHECK(text(*bound(file)) == "a = Mul(x, f32[]{2}); b = Mul(a, f32[]{3}); y = Mul(b, f32[]{2})");
  const Graph<> again(bound(file, {&descriptor_of<Scale>()}));
  CHECK((*again.nodes()[1].as<Scale>())->factor == 3);

  const auto clash =
      bound(model(13, "(f32[2] x) => (y) {" + nodes + " z = my.Scale_1(x) }"), {&descriptor_of<Scale>()});
  CHECK_THAT(text(*clash), ContainsSubstring("b = my.Scale_2<"));

  const auto bytes = bound(model(13, "(u8[2] x) => (y) { y = my.Scale(x) }"), {&descriptor_of<Scale>()});
  CHECK_THROWS_WITH(export_model(*bytes, 13), ContainsSubstring("my::Scale 'y', in its reference decomposition: Mul"));
  CHECK(opset_of(export_model(*bytes, {})) == 14);
}

TEST_CASE("of two imports of a domain the last counts, and one is written") {
  FileModel file = model(13, "(f32[2,3,4] x) => (y) { y = Softmax(x) }");
  file.opsets = {{"", 13}, {"", 11}};
  const FileModel written = export_model(*import_model(file), {});
  REQUIRE(written.opsets.size() == 1);
  CHECK(written.opsets[0].version == 11);
}
