// Catch2 is not safe for threads, so each gives its result as text. `./dev sanitize` runs this under ThreadSanitizer.

#include <functional>
#include <future>
#include <latch>
#include <string>

// Under ThreadSanitizer, protobuf's headers would give its messages a member that the installed libraries lack.
#if __has_include(<absl/base/config.h>)
#include <absl/base/config.h>
#undef ABSL_HAVE_THREAD_SANITIZER
#endif

#include "onnx/files.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/print.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/onnx.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"
#include "verify/deep_models.hpp"

namespace {

using namespace opmap;

/// The threads come first, so that they also race for whatever is set up on first use.
void check_as_if_alone(const std::function<std::string(int thread)>& work) {
  std::latch start(2);
  const auto started = [&](int thread) {
    return std::async(std::launch::async, [&, thread] {
      start.arrive_and_wait();
      return work(thread);
    });
  };
  auto first = started(0);
  auto second = started(1);
  const Strings results{first.get(), second.get()};
  CHECK(results[0] == work(0));
  CHECK(results[1] == work(1));
}

std::string outputs_of(const Graph<>& graph) {
  std::string bytes;
  for (const Tensor& output : evaluate(graph, generate_inputs(graph))) bytes += onnx_test::bytes_of(output);
  return bytes;
}

template <class Target>
std::string converted_and_run(const Graph<>& source) {
  const auto conversion = convert<Target>(source);
  return to_string(conversion.report()) + to_string(conversion.value()) + outputs_of(conversion.value());
}

}  // namespace

TEST_CASE("Two threads convert and run one graph at once") {
  const Graph<> vision = deep::vision();
  const Graph<> text = deep::text();
  check_as_if_alone([&](int) { return converted_and_run<targets::Core>(vision) + outputs_of(vision); });
  check_as_if_alone([&](int) { return converted_and_run<targets::Onnx>(text) + outputs_of(text); });
}

TEST_CASE("Two threads save and run a result whose folded weights are still to be computed") {
  const onnx_test::Folder folder;
  GraphBuilder<> b;
  const Value product = b(ops::MatMul{}, b.input("x", Type(f32, {2, 512})), generate_tensor(f32, {512, 64}, 1));
  b.output("y", b(ops::Mul{}, product, generate_tensor(f32, {64}, 2)));
  const Graph<> result = convert<targets::Onnx>(b.finish()).value();
  REQUIRE(detail::TensorAccess::storage(result.constants()[0].constant()).is_pending());
  check_as_if_alone([&](int thread) {
    const auto path = folder / (std::to_string(thread) + ".onnx");
    opmap::onnx::save(result, path);
    return outputs_of(result) + onnx_test::contents(path);
  });
}

TEST_CASE("Two threads build, convert and run different graphs at once") {
  check_as_if_alone(
      [](int thread) { return converted_and_run<targets::Onnx>(thread == 0 ? deep::vision() : deep::text()); });
}

TEST_CASE("Two threads load one file, share its mapped weights, and save into one folder") {
  const onnx_test::Folder folder;
  opmap::onnx::save(deep::vision(), folder / "source.onnx");
  const Graph<> shared = opmap::onnx::load(folder / "source.onnx");
  check_as_if_alone([&](int thread) {
    const std::string outputs = outputs_of(shared);
    const auto path = folder / (std::to_string(thread) + ".onnx");
    opmap::onnx::save(convert<targets::Core>(opmap::onnx::load(folder / "source.onnx")).value(), path);
    return outputs + onnx_test::contents(path);
  });
}
