#include "file/model_text.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

using namespace model_text;

namespace {

Strings node_names(const FileGraph& graph) {
  Strings names;
  for (const FileNode& node : graph.nodes) names.push_back(node.name);
  return names;
}

FileModel written(const GraphBuilder<>& builder) { return export_model(module_of(builder.finish()), {}); }

}  // namespace

TEST_CASE("an output that is an input, a constant or a duplicate gets an Identity") {
  GraphBuilder<> b;
  const Value x = b.input("x", f32, {2});
  const Value negated = b(ops::Neg{}, x);
  b.output("same", x);
  b.output("fixed", b.constant(Tensor::list({1})));
  b.output("first", negated);
  b.output("second", negated);
  CHECK(text(written(b).graph) ==
        "first = Neg(x); same = Identity(x); fixed = Identity([1]); second = Identity(first)");
  CHECK(opset_of(written(b)) == 18);
}

TEST_CASE("a file that names an input as an output, or an output twice, gains no node") {
  CHECK(text(*import_model(model(18, "(f32[2] x) => (x, y, y) { y = Neg(x) }"))) == "y = Neg(x)");
}

TEST_CASE("names are unique across scopes, and those of the interface stay") {
  FileModel file = model(18, R"((f32[2] x, bool[] c) => (é/y) {
    t = If<then_branch=() => (é/y) { é/y = Neg(x) }, else_branch=() => (x) {}>(c)  é/y = Abs(t) })");
  for (FileNode& node : file.graph.nodes) node.name = "layer";
  const FileGraph graph = export_model(*import_model(file), {}).graph;
  CHECK(text(graph) == "t = If<else_branch={x_1 = Identity(x)}, then_branch={é/y_1 = Neg(x)}>(c); é/y = Abs(t)");
  CHECK(node_names(graph) == Strings{"layer", "layer_1"});
}

TEST_CASE("new nodes are named after their source") {
  FileModel file = model(11, "(f32[2,3,4] x) => (y) { y = Softmax(x) }");
  file.graph.nodes[0].name = "scores";
  CHECK(node_names(export_model(*import_model(file), 13).graph) ==
        Strings{"scores_Reshape", "scores", "scores_Reshape_1"});
}

TEST_CASE("only used constants are written, under their own names") {
  FileModel file = model(13, R"((f32[1,2] x, bool[] c) => (y) { unused = [5]  axes = [0]  w = f32[]{2}
    y = If<then_branch=() => (p) { p = Squeeze(x, axes) }, else_branch=() => (q) { q = Mul(x, w) }>(c) })");
  const Extras note = file.graph.initializers[2].extras = std::make_shared<std::string>("note");
  const FileGraph graph = export_model(*import_model(file), 11).graph;
  CHECK(text(graph) == "y = If<else_branch={q = Mul(x, w)}, then_branch={p = Squeeze<axes=[0]>(x)}>(c)");
  REQUIRE(graph.initializers.size() == 1);
  CHECK(graph.initializers[0].extras == note);
}

TEST_CASE("a tensor that several graphs hold is written once") {
  GraphBuilder<> b;
  const Value x = b.input("x", f32, {2});
  const Tensor weight = Tensor::of<double>(f32, {2}, {1, 2});
  const Body sum = b.body([&](auto& inner) { return inner(ops::Add{}, x, weight); });
  const Body product = b.body([&](auto& inner) { return inner(ops::Mul{}, x, weight); });
  b.output("y", b(ops::If{}, b.input("c", boolean, {}), sum, product));
  const FileGraph graph = written(b).graph;
  REQUIRE(graph.initializers.size() == 1);
  for (const FileAttribute& branch : graph.nodes[0].attributes) {
    CHECK(branch.graphs[0].initializers.empty());
    CHECK(branch.graphs[0].nodes[0].inputs[1] == graph.initializers[0].name);
  }
}

TEST_CASE("an output keeps its declared type unless that is absent or false") {
  FileModel file = model(18, "(f32[n,3] x) => (f32[m,?] a, b, f32[n,4] c) { a = Neg(x)  b = Abs(x)  c = Exp(x) }");
  for (FileValueInfo& output : file.graph.outputs) output.encoded_type = std::make_shared<std::string>("encoded");
  const std::vector<FileValueInfo> outputs = export_model(*import_model(file), {}).graph.outputs;
  CHECK(outputs[0].encoded_type == file.graph.outputs[0].encoded_type);
  for (const FileValueInfo& output : {outputs[1], outputs[2]}) {
    CHECK(output.encoded_type == nullptr);
    CHECK(to_string(output.type) == "f32[n,3]");
  }
}

TEST_CASE("the model's opset is raised as far as needed, and one that is asked for is exact") {
  const auto module = import_model(model(20, "(f32[2] x) => (y) { a = Gelu(x)  b = Relu(a)  y = Mish(b) }"));
  CHECK_THROWS_WITH(export_model(*module, 13), ContainsSubstring("Gelu 'a': Gelu came with opset 20") &&
                                                   ContainsSubstring("Mish 'y': Mish came with opset 18"));
  CHECK_THROWS_WITH(export_model(*module, 30), ContainsSubstring("no opset 30"));
  CHECK(export_model(*module, 25).ir_version == 13);
  module->opset = 11;
  CHECK(opset_of(export_model(*module, {})) == 20);
}

TEST_CASE("functions that are still called are kept, unless the opset or an overload forbids that") {
  FileFunction overloaded = function("Inner", "(p) => (q) { q = Abs(p) }");
  overloaded.overload = "other";
  const std::vector<FileFunction> functions{function("Outer", "(p) => (q) { q = my.Inner(p) }"),
                                            function("Inner", "(p) => (q) { q = ReduceMax(p) }"), overloaded};
  const auto module = import_model(model(18, "(f32[2] x) => (y) { y = my.Outer(x) }", functions));
  CHECK(export_model(*module, 19).functions.size() == 2);
  CHECK(text(*module, 19) == "y = my.Outer(x)");
  CHECK(export_model(*module, 13).functions.empty());
  CHECK(text(*module, 13) == "y = ReduceMax(x)");
  CHECK(text(*import_model(model(18, "(f32[2] x) => (y) { y = my.Inner:other(x) }", functions))) == "y = Abs(x)");
}

TEST_CASE("an unknown op passes through with its attributes, subgraphs, gaps and import") {
  const auto module = import_model(
      model(18, "(f32[2] x) => (y) { _, y = your.Odd<mode='a', n=[1,2], g=() => (p) { p = Neg(x) }>(_, x, _) }"));
  const FileModel file = export_model(*module, 13);
  CHECK(text(file.graph) == "_, y = your.Odd<g={p = Neg(x)}, mode=a, n=[1,2]>(_, x, _)");
  CHECK(file.opsets.back().domain == "your");
}

TEST_CASE("an input's size that is an expression is written as a name") {
  GraphBuilder<> b;
  b.output("y", b(ops::Neg{}, b.input("x", f32, {Dim::symbol("past") + 1})));
  CHECK(written(b).graph.inputs[0].type.shape->at(0).symbol_name() == to_string(Dim::symbol("past") + 1));
}

TEST_CASE("a new output of unknown rank is refused") {
  GraphBuilder<> b;
  b.output("y", b(ops::Squeeze{}, b.input("x", f32, {Dim::symbol("n")})));
  CHECK_THROWS_WITH(written(b), ContainsSubstring("the rank of the output 'y' is unknown"));
}
