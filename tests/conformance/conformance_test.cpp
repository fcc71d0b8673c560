// ONNX's own test cases, through load, bind and evaluate.

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <regex>
#include <string>
#include <vector>

#include "opmap/eval/detail/kernels/support/low_bit.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;
namespace fs = std::filesystem;

namespace {

/// Cases that must fail, and with these words. One that passes fails the test.
struct Gap {
  const char* cases;
  const char* failure;
  const char* reason;
};

constexpr std::array gaps{
    Gap{"adagrad.*|adam.*|(nesterov_)?momentum.*|gradient_.*|ai_onnx_ml_.*|flexattention(?!.*expanded).*",
        "the op is unknown", "opmap knows only ONNX's main domain"},
    Gap{"image_decoder_.*|regex_full_match_.*|strnorm.*", "it has no kernel", "they need codecs, RE2 and locales"},
    Gap{"identity_sequence|loop13_seq|optional_get_element_sequence|sequence_(insert|map)_.*",
        "only tensors can be passed", "evaluate takes only tensors"},
    Gap{"identity_opt|if_opt|if_seq|loop16_seq_none|split_to_sequence_.*", "is not a tensor",
        "evaluate returns only tensors"},
    Gap{"optional_get_element_optional_.*", "the optional is empty", "load_tensor reads no optionals"},
    Gap{"optional_has_element_(optional|tensor)_input", "elements differ", "load_tensor reads no optionals"},
    Gap{"cast(like)?_FLOAT(16)?_to_U?INT[24](_expanded)?", "does not fit",
        "they cast floats out of range, which ONNX leaves undefined"},
    Gap{"logsoftmax_small_log_probability_float16_.*_expanded(_ver18)?", "element 0 is 0",
        "these expansions round 1 + 9e-5 to f16, but the stored outputs are those of the op"},
    Gap{"training_dropout(_default)?(_mask)?|bernoulli.*", "element", "the stored outputs are NumPy's random draws"},
    Gap{"averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True", "what a dilated window overhangs",
        "ONNX 1.24 counts that, unlike ONNX 1.22 and ONNX Runtime, so it is refused"},
    Gap{"maxunpool_export_4d", "1 to 3 spatial axes", "no kernel slides windows over more"},
    Gap{"dft_inverse(_opset19)?", "element 101", "the exact value is 0; the stored one, 1.9e-7, is rounding noise"},
};

/// ONNX's own tolerance; for short floats, that or two units in the last place.
bool is_close(double got, double want, DType dtype) {
  if (!std::isfinite(want)) return got == want || (std::isnan(got) && std::isnan(want));
  const double relative = dtype == bf16 ? 0x1p-6 : dtype == f16 ? 0x1p-9 : 1e-3;
  return std::fabs(got - want) <= 1e-7 + (relative * std::fabs(want));
}

std::string difference(const Tensor& got, const Tensor& want) {
  if (Type(got) != Type(want)) return cat(Type(got), " for ", Type(want));
  const Tensor a = detail::kernels::widened(got);
  const Tensor b = detail::kernels::widened(want);
  if (!is_float(b.dtype())) return a == b ? "" : "elements differ";
  for (std::size_t k = 0; k < b.size(); ++k) {
    if (!is_close(a.at(k), b.at(k), b.dtype())) return cat("element ", k, " is ", a.at(k), ", not ", b.at(k));
  }
  return "";
}

/// Empty if the case passes.
std::string failure_of(const fs::path& folder) try {
  const auto module = detail::take_module(opmap::onnx::load(folder / "model.onnx"));
  detail::bind(*module, {});
  const Graph<> graph(module);
  const fs::path data = folder / "test_data_set_0";
  std::vector<Tensor> inputs;
  for (int stored = 0; const Value input : graph.inputs()) {
    const fs::path file = data / cat("input_", stored, ".pb");
    const bool is_given = !graph.input_default(inputs.size()) && input.type().kind == Type::Kind::tensor;
    inputs.push_back(is_given ? opmap::onnx::load_tensor(file).tensor : Tensor());
    if (!graph.input_default(inputs.size() - 1)) ++stored;
  }
  const std::vector<Tensor> outputs = evaluate(graph, inputs);
  if (fs::exists(data / cat("output_", outputs.size(), ".pb"))) return "an output is missing";
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const std::string why = difference(outputs[k], opmap::onnx::load_tensor(data / cat("output_", k, ".pb")).tensor);
    if (!why.empty()) return cat("output ", k, ": ", why);
  }
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace

TEST_CASE("ONNX's test cases pass, but for the known gaps") {
  std::vector<fs::path> folders;
  for (const char* group : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const auto& entry : fs::directory_iterator(fs::path(OPMAP_ONNX_TEST_DATA) / group)) {
      if (fs::exists(entry.path() / "model.onnx")) folders.push_back(entry.path());
    }
  }
  std::sort(folders.begin(), folders.end());
  REQUIRE(folders.size() > 1000);

  std::vector<std::regex> patterns;
  for (const Gap& gap : gaps) patterns.emplace_back(cat("test_(", gap.cases, ")"));
  std::array<int, gaps.size()> matches{};
  for (const fs::path& folder : folders) {
    const std::string name = folder.filename().string();
    const std::string failure = failure_of(folder);
    INFO(name << ": " << failure);
    const auto found =
        std::ranges::find_if(patterns, [&](const auto& pattern) { return std::regex_match(name, pattern); });
    if (found == patterns.end()) {
      CHECK(failure.empty());
      continue;
    }
    const auto index = static_cast<std::size_t>(found - patterns.begin());
    ++matches[index];
    INFO("a known gap: " << gaps[index].reason);
    CHECK_THAT(failure, ContainsSubstring(gaps[index].failure));
  }
  CHECK(std::ranges::count(matches, 0) == 0);
}
