#pragma once

// The manual's C++ is quoted from this folder and from examples/; pages_test.py holds the two together.

#include <filesystem>
#include <vector>

#include "onnx/files.hpp"
#include "opmap/onnx.hpp"
#include "opmap/opmap.hpp"
#include "opmap/testing/catch2.hpp"

using namespace opmap::dsl;

struct LRelu {  // an op: its members are its attributes
  float slope = 0;
  static constexpr Schema schema{.domain = "acme", .name = "LRelu", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("slope", &LRelu::slope); }
};
struct Npu {  // a target
  using op_set = OpSet<LRelu, ops::Exp>;
};
template <>
struct opmap::Mapping<ops::LeakyRelu, Npu> : MapTo<LRelu, Rename<&ops::LeakyRelu::alpha, &LRelu::slope>> {};

static_assert(opmap::valid<Npu>);

/// exp(leaky_relu(x))
inline opmap::Graph<> small_model() {
  return opmap::testing::graph<f32>(
      {2, 3}, [](auto& b, auto x) { return b(ops::Exp{}, b(ops::LeakyRelu{.alpha = 0.25F}, x)); });
}

/// The reference evaluator stands in for a device.
inline std::vector<Tensor> run_on_npu(const opmap::Graph<Npu::op_set>& graph, const std::vector<Tensor>& inputs) {
  return opmap::evaluate(graph, inputs);
}

/// While it lives, the working folder is an empty one, for the files that the manual names.
class InScratchFolder : public onnx_test::Folder {
 public:
  InScratchFolder() { std::filesystem::current_path(*this / "."); }
  InScratchFolder(const InScratchFolder&) = delete;
  InScratchFolder& operator=(const InScratchFolder&) = delete;
  ~InScratchFolder() { std::filesystem::current_path(before_); }

 private:
  std::filesystem::path before_ = std::filesystem::current_path();
};
