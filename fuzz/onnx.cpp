// Any bytes as a model: it is loaded, converted, saved, and loaded again.

#include "opmap/onnx.hpp"

#include <optional>

#include "model_mutator.hpp"
#include "opmap/graph/print.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"

using namespace opmap;
using namespace opmap::fuzz;

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const ScratchFile source("in.onnx", text_of(bytes, size));
  std::optional<Graph<>> graph;
  if (!succeeds([&] { graph = opmap::onnx::load(source.path, {.caps = small_caps}); })) return 0;
  must_succeed("a loaded graph is valid", [&] { validate(*graph); });
  must_succeed("a loaded graph prints", [&] { to_string(*graph); });

  // Few ops are decomposed for the default target, so every other model goes to a small one.
  const auto converted = [&] {
    return size % 2 == 0 ? convert<targets::Onnx>(*graph).value() : Graph<>(convert<targets::Core>(*graph).value());
  };
  if (!succeeds([&] { graph = converted(); })) return 0;
  must_succeed("a converted graph is valid", [&] { validate(*graph); });

  const ScratchFile result("out.onnx");
  if (!succeeds([&] { opmap::onnx::save(*graph, result.path, {.external_data = false}); })) return 0;
  must_succeed("a saved graph loads", [&] { opmap::onnx::load(result.path); });
  return 0;
}

OPMAP_FUZZ_WITH(ModelMutator)
