#include <random>
#include <string>

#include "onnx/files.hpp"
#include "opmap/onnx.hpp"

using namespace onnx_test;
using opmap::DType;
using opmap::f32;
using opmap::Tensor;
using opmap::onnx::load;
using opmap::onnx::save;

namespace {

const Tensor weight = Tensor::of(f32, {300}, std::vector<double>(300, 0.5));

std::string value(unsigned field, const std::string& name, DType dtype, const std::string& dims) {
  return text(field, text(1, name) + text(2, text(1, number(1, static_cast<int>(dtype)) + text(2, dims))));
}

std::string node(const std::string& op_type, const opmap::Strings& inputs, const std::string& output,
                 const std::string& more = "") {
  std::string fields;
  for (const std::string& input : inputs) fields += text(1, input);
  return text(1, fields + text(2, output) + text(4, op_type) + more);
}

/// y = c ? softmax(x + weight) : -x
std::string branching_model(const std::string& elements) {
  const std::string dims = text(1, text(2, "N")) + text(1, number(1, 300));
  const auto branch = [&](const std::string& name, const std::string& nodes, const std::string& result) {
    return text(5, text(1, name) + text(6, nodes + text(2, name) + value(12, result, f32, dims)) + number(20, 5));
  };
  const std::string axis = text(5, text(1, "axis") + number(3, 0) + number(20, 2));
  const std::string branches = branch("then_branch", node("Softmax", {"sum"}, "p", axis), "p") +
                               branch("else_branch", node("Neg", {"x"}, "q"), "q");
  return model(node("Add", {"x", "weight"}, "sum", text(6, "the node's doc")) + node("If", {"c"}, "y", branches) +
               text(2, "main") + text(5, tensor(f32, {300}) + elements) + value(11, "x", f32, dims) +
               value(11, "c", opmap::boolean, "") + value(12, "y", f32, dims)) +
         entry(14, "license", "the model's licence");
}

}  // namespace

TEST_CASE("load, save and load give the same graph") {
  const bool external = GENERATE(false, true);
  Folder folder;
  folder.write("w.bin", bytes_of(weight));
  const auto source = folder.write("in.onnx", branching_model(external ? located("w.bin") : text(9, bytes_of(weight))));
  save(load(source), folder / "out.onnx");
  fs::remove(folder / "w.bin");
  CHECK(fs::exists(folder / "out.onnx.data") == external);
  CHECK_THAT(contents(folder / "out.onnx"),
             ContainsSubstring("the node's doc") && ContainsSubstring("the model's licence"));

  const opmap::Graph<> graph = load(folder / "out.onnx");
  REQUIRE(graph.nodes().size() == 2);
  CHECK(graph.nodes()[1].body(0).nodes().size() == 1);
  CHECK(graph.outputs()[0].name == "y");
  CHECK(to_string(graph.inputs()[0].type()) == "f32[N,300]");
  REQUIRE(graph.constants().size() == 1);
  CHECK(graph.constants()[0].name() == "weight");
  CHECK(graph.constants()[0].constant() == weight);

  const auto before = folder.files();
  save(graph, folder / "out.onnx");
  CHECK((folder.files() == before));
}

TEST_CASE("save follows its options") {
  Folder folder;
  const auto source = folder.write("in.onnx", branching_model(text(9, bytes_of(weight))));
  save(load(source), folder / "out.onnx", {.opset = 21, .external_data = true});
  CHECK(opmap::detail::read_model_file(folder / "out.onnx").opsets[0].version == 21);
  CHECK(contents(folder / "out.onnx.data") == bytes_of(weight));
}

TEST_CASE("a fault in the graph names the file too") {
  Folder folder;
  const auto source = folder.write("in.onnx", model(node("Neg", {"ghost"}, "y") + value(12, "y", f32, "")));
  CHECK_THAT(outcome([&] { load(source); }), ContainsSubstring("in.onnx") && ContainsSubstring("ghost"));
}

TEST_CASE("a mutated model that loads and saves loads again") {
  Folder folder;
  folder.write("w.bin", bytes_of(weight));
  const std::string whole = branching_model(located("w.bin"));
  std::mt19937 random(2);
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    char& victim = bytes[random() % bytes.size()];
    victim = static_cast<char>(victim ^ (1 << (random() % 8)));
    fs::remove(folder / "out.onnx");
    const auto source = folder.write("in.onnx", bytes);
    if (outcome([&] { save(load(source), folder / "out.onnx", {.external_data = false}); }) != "accepted") continue;
    ++accepted;
    INFO("trial " << trial);
    CHECK(outcome([&] { load(folder / "out.onnx"); }) == "accepted");
  }
  CHECK(accepted > 100);
}

TEST_CASE("a tensor file keeps the name and the elements") {
  for (const Tensor& values : {weight, Tensor::scalar(opmap::f16, 1.5), Tensor::of(opmap::i64, {0, 3}, {}),
                               Tensor::of_strings({2}, {"", "word"})}) {
    const Folder folder;
    opmap::onnx::save_tensor({"logits", values}, folder / "output_0.pb");
    const auto [name, read] = opmap::onnx::load_tensor(folder / "output_0.pb");
    CHECK(name == "logits");
    CHECK(read == values);
  }
}
