#include <filesystem>

#include <unistd.h>

#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx/test_case.hpp"
#include "opmap/verify/verify.hpp"
#include "support/catch.hpp"
#include "verify/deep_models.hpp"
#include "verify/planted_rules.hpp"

using namespace opmap;

namespace {

struct Plant {
  std::string rule;
  Graph<> (*model)();
  std::string source_op;  ///< Of the node that diverges first. Empty if the routes of others lead to the rule too.
};

const std::vector<Plant> plants{
    {"LeakyDropsAlpha", &deep::vision, "LeakyRelu"},
    {"LeakySwapsBranches", &deep::vision, "LeakyRelu"},
    {"HardSigmoidDropsAlpha", &deep::vision, "HardSigmoid"},
    {"HardSigmoidLacksFloor", &deep::vision, "HardSigmoid"},
    {"EluDropsAlpha", &deep::vision, "Elu"},
    {"PoolCountsPadding", &deep::vision, "AveragePool"},
    {"MeanOverLastAxis", &deep::vision, "ReduceMean"},
    {"ClipSwapsBounds", &deep::vision, ""},
    {"SigmoidWrongConstant", &deep::vision, "Sigmoid"},
    {"SigmoidOverflows", &deep::vision, "Sigmoid"},
    {"SoftplusOverflows", &deep::vision, "Softplus"},
    {"NegWrongConstant", &deep::vision, ""},
    {"FusionSwapsParts", &deep::vision, "Concat"},
    {"CleanupSwapsOperands", &deep::vision, "Sub"},
    {"SoftmaxOverLastAxis", &deep::text, "Softmax"},
    {"SoftmaxOverflows", &deep::text, "Softmax"},
    {"LogSoftmaxUnderflows", &deep::text, "LogSoftmax"},
    {"GeluDropsApproximate", &deep::text, "Gelu"},
    {"GemmDropsAlpha", &deep::text, "Gemm"},
    {"GemmDropsTransB", &deep::text, "Gemm"},
    {"NormDropsEpsilon", &deep::text, "LayerNormalization"},
    {"NormIsUnbiased", &deep::text, "LayerNormalization"},
    {"SoftsignLacksAbs", &deep::text, "Loop"},
    {"FusionSwapsOperands", &deep::text, "MatMul"},
};

ConvertOptions with_only(const std::string& rule) {
  ConvertOptions options;
  for (const Plant& plant : plants) {
    if (plant.rule != rule) options.rules.skipped.push_back(plant.rule);
  }
  if (rule == "SoftplusOverflows") options.rules.skipped.emplace_back("SoftplusByNeg");
  return options;
}

}  // namespace

TEST_CASE("with no fault planted, deep models are verified") {
  for (const Graph<>& model : {deep::vision(), deep::text()}) {
    const auto verified = convert_and_verify<planted::Target>(model, with_only(""));
    REQUIRE(verified.verification);
    INFO(to_string(*verified.verification));
    CHECK(verified);
    CHECK(verified.verification->layers.size() > 70);
    CHECK(verified.verification->single_ops > 8);
  }
}

TEST_CASE("blame names each planted rule, and the written case reproduces it") {
  const std::filesystem::path folder = std::filesystem::temp_directory_path() / detail::cat("opmap_blame_", ::getpid());
  for (const Plant& plant : plants) {
    INFO(plant.rule);
    const auto verified = convert_and_verify<planted::Target>(plant.model(), with_only(plant.rule));
    REQUIRE(verified.verification);
    INFO(to_string(*verified.verification));
    CHECK_THROWS_AS(verified.value(), Error);
    const auto& fault = verified.verification->fault;
    if (!fault) continue;
    CHECK(fault->rule == plant.rule);
    CHECK((plant.source_op.empty() || fault->op == plant.source_op));
    REQUIRE(fault->minimal);
    CHECK(fault->minimal->graph.nodes().size() <= 3);

    opmap::onnx::save_case(*fault->minimal, folder);
    const opmap::TestCase stored = opmap::onnx::load_cases(folder).at(0);
    const Graph<>& loaded = stored.graph;
    CHECK(evaluate(loaded, stored.inputs) == stored.outputs);
    const VerifyOptions on_the_case{.inputs = {stored.inputs}, .single_ops = false};
    const auto again = convert_and_verify<planted::Target>(loaded, with_only(plant.rule), on_the_case);
    CHECK(again.verification.value().fault.value_or(Verification::Fault()).rule == plant.rule);
    CHECK(convert_and_verify<planted::Target>(loaded, with_only(""), on_the_case));
    CHECK_FALSE(verify(loaded, fault->rewritten.value(), on_the_case));
  }
  std::filesystem::remove_all(folder);
}
