#include "opmap/samples.hpp"

#include "onnx/files.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/ops/ops.hpp"

TEST_CASE("samples come from files or from memory, in the input's dtype and one by one") {
  using opmap::Tensor, opmap::f32, opmap::f64, opmap::Strings;
  opmap::GraphBuilder<> b;
  b.output("y", b(opmap::ops::Relu{}, b.input("x", {f32, {2}})));
  const opmap::Graph<> graph = b.finish();
  const opmap::onnx::NamedTensor stack{"x", Tensor::of(f64, {2, 2}, {1, 2, 3, 4})};
  const std::vector<std::vector<Tensor>> expected{{Tensor::of(f32, {2}, {1, 2})}, {Tensor::of(f32, {2}, {3, 4})}};

  const opmap::SampleSets bound = opmap::bind_samples(graph, {{stack}}, "mine");
  CHECK(bound.sets == expected);
  CHECK(bound.names == Strings{"mine[0][0]", "mine[0][1]"});

  onnx_test::Folder folder;
  opmap::onnx::save_tensor(stack, folder / "input_0.pb");
  const std::filesystem::path stray = folder.write("notes.txt", "no sample");
  const opmap::SampleSets loaded = opmap::load_samples(graph, stray.parent_path());
  CHECK(loaded.sets == expected);
  CHECK(loaded.unused == std::vector{stray});
}
