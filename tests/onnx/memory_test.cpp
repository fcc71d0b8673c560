#include "onnx/files.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/print.hpp"
#include "opmap/onnx/proto.hpp"
#include "opmap/ops/ops.hpp"

namespace {

opmap::Graph<> shifted_by_a_weight() {
  opmap::GraphBuilder<> b;
  const opmap::Tensor shift = opmap::Tensor::of(opmap::f32, {300}, std::vector<double>(300, 0.5));
  b.output("y", b(opmap::ops::Add{}, b.input("x", {opmap::f32, {300}}), shift));
  return b.finish();
}

}  // namespace

TEST_CASE("bytes and a ModelProto hold what a file does") {
  const onnx_test::Folder folder;
  opmap::onnx::save(shifted_by_a_weight(), folder / "model.onnx", {.opset = 13});
  const opmap::Graph<> loaded = opmap::onnx::load(folder / "model.onnx");
  const std::string bytes = opmap::onnx::to_bytes(shifted_by_a_weight(), 13);
  CHECK(to_string(opmap::onnx::from_bytes(bytes)) == to_string(loaded));

  const auto proto = opmap::onnx::to_proto(loaded);
  CHECK(proto.opset_import(0).version() == 13);
  CHECK(opmap::onnx::from_proto(proto).constants()[0].constant() == loaded.constants()[0].constant());
}

TEST_CASE("a model in memory reads no file") {
  auto proto = opmap::onnx::to_proto(shifted_by_a_weight());
  auto& weight = *proto.mutable_graph()->mutable_initializer(0);
  const std::string data = "skip" + weight.raw_data();
  weight.clear_raw_data();
  weight.set_data_location(::ONNX_NAMESPACE::TensorProto::EXTERNAL);
  weight.add_external_data()->set_key("location");
  weight.mutable_external_data(0)->set_value("CMakeCache.txt");
  CHECK(onnx_test::outcome([&] { opmap::onnx::from_proto(proto); }).find("by its path") != std::string::npos);

  weight.add_external_data()->set_key("offset");
  weight.mutable_external_data(1)->set_value("4");
  const opmap::Graph<> given = opmap::onnx::from_proto(proto, {.data_files = {{"CMakeCache.txt", {data}}}});
  CHECK(given.constants()[0].constant() == shifted_by_a_weight().constants()[0].constant());
  const opmap::onnx::LoadOptions cut{.data_files = {{"CMakeCache.txt", {"skip"}}}};
  CHECK(onnx_test::outcome([&] { opmap::onnx::from_proto(proto, cut); }).find("has only 4") != std::string::npos);
}
