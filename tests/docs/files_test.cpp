#include <filesystem>

#include "readme_target.hpp"

namespace {

TEST_CASE("models and tensors are loaded and saved") {
  const InScratchFolder folder;
  const auto sum = [](auto& b, auto x) { return b(ops::Add{}, x, opmap::generate_tensor(f32, {512})); };
  opmap::onnx::save(opmap::testing::graph<f32>({512}, sum), "model.onnx", {.opset = 11});
  opmap::onnx::save_tensor({"x", Tensor::scalar(f32, 3)}, "input_0.pb");

  const opmap::Graph<> graph = opmap::onnx::load("model.onnx");
  opmap::onnx::save(graph, "same.onnx");  // at the model's opset, with the same nodes
  opmap::onnx::save(graph, "newer.onnx", {.opset = 18, .external_data = true});

  const auto [name, tensor] = opmap::onnx::load_tensor("input_0.pb");  // a TensorProto file
  opmap::onnx::save_tensor({"logits", tensor}, "output_0.pb");

  CHECK(onnx_test::contents("same.onnx") == onnx_test::contents("model.onnx"));
  CHECK(std::filesystem::file_size("newer.onnx.data") == 512 * sizeof(float));
  CHECK(name == "x");
  CHECK(opmap::onnx::load_tensor("output_0.pb").tensor == Tensor::scalar(f32, 3));
}

TEST_CASE("caps are set when a model is loaded, or later") {
  const InScratchFolder folder;
  opmap::onnx::save(small_model(), "model.onnx");

  const opmap::Graph<> graph = opmap::onnx::load("model.onnx", {.caps = {.max_nesting = 500}});
  opmap::Caps caps = graph.caps();
  caps.max_memory = 16;
  const opmap::Graph<> frugal = opmap::with_caps(graph, caps);

  CHECK(frugal.caps().max_nesting == 500);
  CHECK_THROWS_WITH(opmap::evaluate(frugal, opmap::generate_inputs(frugal)), ContainsSubstring("(max_memory)"));
}

}  // namespace
