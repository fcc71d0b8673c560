// Times opmap's evaluator beside ONNX Runtime, on one thread and with its optimizations off.
//
//     evaluator_speed FOLDER...
//
// Each folder holds model.onnx and test_data_set_0/input_K.pb; without those, inputs are generated.

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include <onnxruntime_cxx_api.h>

#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/verify/inputs.hpp"

namespace {

using opmap::Tensor;
using Tensors = std::vector<Tensor>;

constexpr int rounds = 11;
constexpr double tolerance = 5e-4;

class Runtime {
 public:
  explicit Runtime(const std::filesystem::path& model) : session_(environment_, model.c_str(), options()) {}

  Tensors run(const opmap::Graph<>& graph, const Tensors& inputs) {
    const Ort::MemoryInfo memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    Ort::IoBinding binding(session_);
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      const Tensor& input = inputs[k];
      binding.BindInput(graph.inputs().at(k).name().c_str(),
                        Ort::Value::CreateTensor(memory, const_cast<std::byte*>(input.bytes().data()),
                                                 input.bytes().size(), input.shape().data(), input.rank(),
                                                 static_cast<ONNXTensorElementDataType>(input.dtype())));
    }
    for (const auto& output : graph.outputs()) binding.BindOutput(output.name.c_str(), memory);
    session_.Run(Ort::RunOptions(), binding);
    Tensors results;
    for (const Ort::Value& value : binding.GetOutputValues()) {
      const auto type = value.GetTensorTypeAndShapeInfo();
      results.push_back(Tensor::make_bytes(
          static_cast<opmap::DType>(type.GetElementType()), type.GetShape(), [&](std::span<std::byte> bytes) {
            std::copy_n(static_cast<const std::byte*>(value.GetTensorRawData()), bytes.size(), bytes.data());
          }));
    }
    return results;
  }

 private:
  static Ort::SessionOptions options() {
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetInterOpNumThreads(1).SetGraphOptimizationLevel(ORT_DISABLE_ALL);
    return options;
  }

  Ort::Env environment_{ORT_LOGGING_LEVEL_ERROR};
  Ort::Session session_;
};

Tensors load_inputs(const std::filesystem::path& folder) {
  Tensors inputs;
  for (;;) {
    const auto path = folder / ("input_" + std::to_string(inputs.size()) + ".pb");
    if (!std::filesystem::exists(path)) return inputs;
    const Tensor mapped = opmap::onnx::load_tensor(path).tensor;
    // ONNX Runtime needs them aligned.
    inputs.push_back(Tensor::make_bytes(mapped.dtype(), mapped.shape(), [&](std::span<std::byte> bytes) {
      std::ranges::copy(mapped.bytes(), bytes.begin());
    }));
  }
}

/// The largest difference, as a share of its output's largest element. A NaN counts as infinite.
double disagreement(const Tensors& ours, const Tensors& theirs) {
  double worst = 0;
  for (std::size_t k = 0; k < theirs.size(); ++k) {
    if (ours.at(k).shape() != theirs[k].shape() || ours[k].dtype() != theirs[k].dtype()) return INFINITY;
    const std::vector<double> got = ours[k].to_vector(), want = theirs[k].to_vector();
    double difference = 0, largest = 0;
    for (std::size_t i = 0; i < want.size(); ++i) {
      if (std::isnan(got[i] - want[i])) return INFINITY;
      difference = std::max(difference, std::fabs(got[i] - want[i]));
      largest = std::max(largest, std::fabs(want[i]));
    }
    if (difference > 0) worst = std::max(worst, difference / largest);
  }
  return worst;
}

double milliseconds(const std::function<void()>& action) {
  const auto start = std::chrono::steady_clock::now();
  action();
  return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
}

double median(std::vector<double> times) {
  std::ranges::sort(times);
  return times[times.size() / 2];
}

void print_profile(const opmap::Graph<>& graph, const Tensors& inputs) {
  std::map<std::string, double> by_op;
  double total = 0;
  const auto observe = [&](const opmap::AnyNode& node, const Tensors&, double seconds) {
    by_op[node.op_name()] += seconds;
    total += seconds;
  };
  opmap::evaluate(graph, inputs, {.observer = observe});
  for (const auto& [op, seconds] : by_op) {
    if (seconds >= total / 100) std::printf("  %-24s %8.1f ms\n", op.c_str(), 1000 * seconds);
  }
}

bool compare(const std::filesystem::path& folder) {
  const opmap::Graph<> graph = opmap::onnx::load(folder / "model.onnx");
  const auto stored = folder / "test_data_set_0";
  const Tensors inputs =
      std::filesystem::exists(stored) ? load_inputs(stored) : opmap::generate_inputs(graph, 0, opmap::Fill::random, 8);
  Runtime runtime(folder / "model.onnx");
  // This also warms both up.
  const double difference = disagreement(opmap::evaluate(graph, inputs), runtime.run(graph, inputs));
  std::vector<double> ours, theirs;
  for (int round = 0; round < rounds; ++round) {
    ours.push_back(milliseconds([&] { opmap::evaluate(graph, inputs); }));
    theirs.push_back(milliseconds([&] { runtime.run(graph, inputs); }));
  }
  std::printf("%s: opmap %.1f ms, ONNX Runtime %.1f ms, ratio %.2f; outputs differ by %.1e%s\n", folder.c_str(),
              median(ours), median(theirs), median(ours) / median(theirs), difference,
              difference <= tolerance ? "" : ": WRONG");
  print_profile(graph, inputs);
  return difference <= tolerance;
}

}  // namespace

int main(int count, char** arguments) try {
  ::setenv("ORT_DISABLE_TELEMETRY", "1", 1);  // or ONNX Runtime would send usage reports
  if (count < 2) {
    std::fputs("usage: evaluator_speed FOLDER...\n", stderr);
    return 2;
  }
  std::printf("ONNX Runtime %s; medians of %d alternating runs\n", Ort::GetVersionString().c_str(), rounds);
  bool agree = true;
  for (int k = 1; k < count; ++k) agree = compare(arguments[k]) && agree;
  return agree ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
