// The shape rules on ONNX's own test cases: against libonnx's inference, the stored outputs, and runs at other sizes.

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <functional>
#include <map>
#include <random>
#include <variant>

#include <onnx/shape_inference/implementation.h>

#include "infer/claims.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/onnx/detail/files.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/import.hpp"
#include "support/catch.hpp"

namespace fs = std::filesystem;
using opmap::Dim;
using opmap::Graph;
using opmap::Ints;
using opmap::Tensor;
using opmap::Type;
using opmap::detail::cat;
using opmap::detail::FileModel;

namespace {

/// A case whose inputs are all tensors, and whose nodes all have rules.
struct Case {
  fs::path folder;
  FileModel file;
  std::vector<Tensor> inputs;

  [[nodiscard]] Tensor stored(const char* side, std::size_t index) const {
    return opmap::detail::read_tensor_file(folder / "test_data_set_0" / cat(side, "_", index, ".pb")).tensor;
  }

  /// The model, without the shapes that it declares for its results.
  [[nodiscard]] Graph<> graph() const {
    FileModel bare = file;
    for (auto& output : bare.graph.outputs) output.type.shape.reset();
    bare.graph.value_infos.clear();
    const auto module = opmap::detail::import_model(std::move(bare));
    opmap::detail::bind(*module, {});
    return Graph<>(module);
  }

  void make_integers_constant() {
    for (std::size_t k = inputs.size(); k-- > 0;) {
      if (!opmap::is_integer(inputs[k].dtype())) continue;
      file.graph.initializers.push_back({file.graph.inputs[k].name, inputs[k]});
      file.graph.inputs.erase(file.graph.inputs.begin() + static_cast<std::ptrdiff_t>(k));
      inputs.erase(inputs.begin() + static_cast<std::ptrdiff_t>(k));
    }
  }

  /// Equal sizes share a symbol.
  void make_sizes_symbolic() {
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      opmap::Shape& shape = file.graph.inputs[k].type.shape.emplace();
      for (const std::int64_t size : inputs[k].shape()) shape.push_back(Dim::symbol(cat("was", size)));
    }
  }
};

bool is_tensor(const opmap::detail::FileValueInfo& info) { return info.type.kind == Type::Kind::tensor; }

void for_each_case(const std::function<void(Case)>& visit) {
  std::vector<fs::path> models;
  for (const auto& entry : fs::recursive_directory_iterator(OPMAP_ONNX_TEST_DATA)) {
    if (entry.path().filename() == "model.onnx") models.push_back(entry.path());
  }
  std::sort(models.begin(), models.end());
  REQUIRE(models.size() > 1000);
  for (const fs::path& model : models) {
    INFO(model.parent_path().filename().string());
    Case test{model.parent_path(), opmap::detail::read_model_file(model), {}};
    const auto nodes_have_rules = [](const Graph<>& graph) {
      return std::ranges::none_of(graph.nodes(), [](const auto& node) { return node.opaque() != nullptr; });
    };
    if (!nodes_have_rules(test.graph()) || !std::ranges::all_of(test.file.graph.inputs, is_tensor)) continue;
    for (const auto& weight : test.file.graph.initializers) {
      std::erase_if(test.file.graph.inputs, [&](const auto& input) { return input.name == weight.name; });
    }
    for (std::size_t k = 0; k < test.file.graph.inputs.size(); ++k) test.inputs.push_back(test.stored("input", k));
    visit(std::move(test));
  }
}

void check_stored_outputs(const Case& test) {
  const Graph<> graph = test.graph();
  opmap::tests::Claims claims;
  for (std::size_t k = 0; k < test.inputs.size(); ++k) {
    claims.check("an input", test.file.graph.inputs[k].type, test.inputs[k]);
  }
  for (std::size_t k = 0; k < graph.outputs().size(); ++k) {
    if (!is_tensor(test.file.graph.outputs[k])) continue;
    const Type& type = graph.outputs()[k].value.type();
    CHECK(type.dtype != opmap::DType::unknown);
    claims.check(cat("output ", k), type, test.stored("output", k));
  }
  CHECK(opmap::detail::join(claims.broken).empty());
}

/// The tensor's elements, repeated to fill another shape.
Tensor refilled(const Tensor& tensor, const Ints& shape) {
  if (!opmap::is_computable(tensor.dtype())) return tensor;
  std::vector<double> elements(opmap::element_count(shape));
  for (std::size_t k = 0; k < elements.size() && tensor.size() > 0; ++k) elements[k] = tensor.at(k % tensor.size());
  return Tensor::of(tensor.dtype(), shape, elements);
}

/// Gives some of the sizes small new values.
std::vector<Tensor> resized(std::vector<Tensor> inputs, std::mt19937& random) {
  std::map<std::int64_t, std::int64_t> sizes;
  for (Tensor& input : inputs) {
    Ints shape = input.shape();
    for (std::int64_t& size : shape) {
      const auto draw = static_cast<std::int64_t>(random() % 12);
      size = sizes.emplace(size, draw < 6 ? draw : size).first->second;
    }
    if (shape != input.shape()) input = refilled(input, shape);
  }
  return inputs;
}

}  // namespace

TEST_CASE("the rules give the shapes of the stored outputs") {
  for_each_case([](Case test) {
    check_stored_outputs(test);
    test.make_integers_constant();
    check_stored_outputs(test);
    test.make_sizes_symbolic();
    check_stored_outputs(test);
  });
}

TEST_CASE("symbolic types hold at other sizes") {
  int runs = 0;
  for_each_case([&](Case test) {
    test.make_integers_constant();
    test.make_sizes_symbolic();
    const Graph<> graph = test.graph();
    std::mt19937 random(3);
    for (int trial = 0; trial < 8; ++trial) {
      const auto broken = opmap::tests::broken_claims(graph, resized(test.inputs, random));
      if (broken && !broken->empty()) FAIL_CHECK(broken->front());
      runs += broken ? 1 : 0;
    }
  });
  CHECK(runs > 5000);
}

TEST_CASE("normal spellings compute the same") {
  int compared = 0;
  for_each_case([&](Case test) {
    test.make_integers_constant();
    const Graph<> graph = test.graph();
    const auto has_spellings = [](const opmap::AnyNode& node) {
      return opmap::detail::Access::data(node).descriptor->normalize != nullptr;
    };
    if (std::ranges::none_of(graph.nodes(), has_spellings) ||
        !std::ranges::all_of(test.file.graph.outputs, is_tensor) ||
        !std::ranges::all_of(graph.nodes(), &opmap::detail::can_evaluate)) {
      return;
    }
    const auto module = opmap::detail::take_module(graph);
    for (const auto& node : graph.nodes()) opmap::detail::normalize_node(module->main, node.id());
    opmap::detail::infer_types(module->main);
    // Where the evaluator refuses a case, it must refuse both spellings alike.
    const auto outcome = [&](const Graph<>& spelled) -> std::variant<std::vector<opmap::Tensor>, std::string> {
      try {
        return opmap::evaluate(spelled, test.inputs);
      } catch (const opmap::Error& error) {
        if (error.kind() != opmap::Error::Kind::unsupported) throw;
        return error.what();
      }
    };
    CHECK(outcome(Graph<>(module)) == outcome(graph));
    ++compared;
  });
  CHECK(compared > 500);
}

TEST_CASE("the rules know every rank and size that libonnx infers") {
  for_each_case([](const Case& test) {
    // There libonnx repeats a size that the body declares, and that is wrong from the sixth iteration on.
    if (test.folder.filename() == "test_loop11") return;
    // There ONNX Runtime gives another size than ONNX, so the rule claims none.
    if (test.folder.filename().string().starts_with("test_averagepool_1d_dilations_same_")) return;
    onnx::ModelProto model;
    std::ifstream file(test.folder / "model.onnx", std::ios::binary);
    REQUIRE(model.ParseFromIstream(&file));
    const int known = onnx::OpSchemaRegistry::DomainToVersionRange::Instance().Map().at("").second;
    if (std::ranges::any_of(model.opset_import(), [&](const auto& opset) { return opset.version() > known; })) return;
    for (auto& output : *model.mutable_graph()->mutable_output()) {
      if (output.type().has_tensor_type()) output.mutable_type()->mutable_tensor_type()->clear_shape();
    }
    model.mutable_graph()->clear_value_info();
    onnx::shape_inference::InferShapes(model);
    const Graph<> graph = test.graph();
    for (std::size_t k = 0; const auto& output : model.graph().output()) {
      const Type& ours = graph.outputs()[k++].value.type();
      if (!output.type().tensor_type().has_shape()) continue;
      const auto& theirs = output.type().tensor_type().shape();
      bool agree = ours.shape && std::ssize(*ours.shape) == theirs.dim_size();
      for (std::size_t axis = 0; const auto& size : theirs.dim()) {
        agree = agree && (!size.has_dim_value() || (*ours.shape)[axis] == size.dim_value());
        ++axis;
      }
      if (!agree) FAIL_CHECK(cat(output.name(), " is ", ours, ", but libonnx knows more or else"));
    }
  });
}
