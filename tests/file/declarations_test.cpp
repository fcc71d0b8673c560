#include <map>
#include <string>

#include "file/model_text.hpp"
#include "opmap/ops/ops.hpp"
#include "support/catch.hpp"

using namespace model_text;

namespace {

using Declared = std::map<std::string, std::string>;

Declared declared_in(const FileGraph& graph) {
  Declared types;
  for (const auto& info : graph.value_infos) CHECK(types.emplace(info.name, to_string(info.type)).second);
  return types;
}

FileGraph saved_graph(const FileModel& file) { return export_model(*import_model(file), {}).graph; }

}  // namespace

TEST_CASE("inner values are declared, and only the sizes of inputs share names") {
  const FileModel file = model(18, R"((f32[n,3] x) => (y) {
    a = Concat<axis=0>(x, x)  b = Neg(x)  c = NonZero(a)  d = NonZero(b)  e = Neg(c)  y = Concat<axis=1>(d, e) })");
  const Declared expected{
      {"a", "f32[2*n@1,3]"}, {"b", "f32[n,3]"}, {"c", "i64[2,size@2]"}, {"d", "i64[2,size@3]"}, {"e", "i64[2,size@4]"}};
  CHECK(declared_in(saved_graph(file)) == expected);
  CHECK(declared_in(saved_graph(export_model(*import_model(file), {}))) == expected);
}

TEST_CASE("a name that several axes share is not used inside") {
  const FileGraph graph =
      saved_graph(model(18, "(f32[n] x, f32[n] u) => (y) { a = Neg(x)  b = Neg(u)  y = Concat<axis=0>(a, b) }"));
  CHECK(declared_in(graph) == Declared{{"a", "f32[n@1]"}, {"b", "f32[n#2@2]"}});
  CHECK(graph.inputs[1].type.shape->at(0).symbol_name() == "n");
}

TEST_CASE("an expression does not take the name of another size") {
  FileModel file = model(18, "(f32[n] x, f32[m] u) => (y) { a = Concat<axis=0>(x, x)  b = Neg(u)  y = Add(a, b) }");
  file.graph.inputs[1].type.shape->at(0) = Dim::symbol("2*n@1");
  CHECK(declared_in(saved_graph(file)) == Declared{{"a", "f32[2*n@2]"}, {"b", "f32[2*n@1]"}});
}

TEST_CASE("no shape is declared in a subgraph, nor anywhere if a branch does not fit") {
  const auto with_branch = [](const char* node) {
    return saved_graph(
        model(18, cat("(f32[2,3] x, bool[] c) => (f32[2,3] y) { a = Neg(x)  y = If<then_branch=() => (q) { ", node,
                      "  q = Abs(p) }, else_branch=() => (r) { r = Abs(a) }>(c) }")));
  };
  const FileGraph fitting = with_branch("p = Exp(a)");
  CHECK(declared_in(fitting) == Declared{{"a", "f32[2,3]"}});
  for (const FileAttribute& branch : fitting.nodes[1].attributes) {
    for (const auto& info : branch.graphs[0].value_infos) CHECK(info.type == Type(f32));
  }
  CHECK(with_branch("p = MatMul(a, a)").value_infos.at(0).type == Type(f32));
}

TEST_CASE("the IR version is that of the opset, unless an older reader would misread the file") {
  FileModel file = model(21, "(f32[2] x) => (y) { y = Neg(x) }");
  file.ir_version = 13;
  for (const auto& [opset, version] : {std::pair(11, 6), std::pair(17, 8), std::pair(19, 9), std::pair(21, 10)})
    CHECK(export_model(*import_model(file), opset).ir_version == version);

  const auto at_13 = [](const char* nodes, std::vector<FileFunction> functions) {
    return export_model(*import_model(model(13, cat("(f32[2] x) => (y) {", nodes, "}"), std::move(functions))), {});
  };
  CHECK(at_13("y = my.F(x)", {function("F", "(p) => (q) { q = Neg(p) }")}).ir_version == 8);
  CHECK(at_13("y = my.F(x)", {function("F", "<a=0.5> (p) => (q) { q = HardSigmoid<alpha=@a>(p) }")}).ir_version == 9);
  CHECK(at_13("y = my.Odd:other(x)", {}).ir_version == 10);
  file = model(13, "(f32[2] x) => (y) { a = my.Odd(x)  y = my.Odd(a) }");
  file.graph.value_infos = {{"a", Type(DType::i4)}};
  CHECK(export_model(*import_model(file), {}).ir_version == 10);
}
