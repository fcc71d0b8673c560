#pragma once

// Reads a profile's quantization scheme, and its ops' integer kernels.

#include "opmap/core/schema.hpp"
#include "opmap/describe/detail/json_entry.hpp"
#include "opmap/lower/quantization_scheme.hpp"

namespace opmap::detail {

inline QuantizationScheme read_quantization_scheme(const JsonEntry& entry) {
  entry.allow_keys({"activations", "symmetric", "weights", "per_channel", "integer_biases", "floats", "fuses_pairs"});
  const auto dtype = [&](const char* key) {
    const auto given = entry.find(key);
    if (!given) return i8;
    given->require(given->dtype() == i8 || given->dtype() == u8, "i8 or u8");
    return given->dtype();
  };
  const auto unless_denied = [&](const char* key) { return !entry.find(key) || entry.flag(key); };
  const QuantizationScheme scheme{.activations = dtype("activations"),
                                  .is_symmetric = entry.flag("symmetric"),
                                  .weights = dtype("weights"),
                                  .per_channel = unless_denied("per_channel"),
                                  .integer_biases = unless_denied("integer_biases"),
                                  .has_floats = unless_denied("floats"),
                                  .fuses_pairs = entry.flag("fuses_pairs")};
  if (scheme.fuses_pairs && !scheme.has_floats)
    entry.reject("a runtime that fuses pairs runs the other nodes in floats");
  if (scheme.is_symmetric && scheme.activations == u8) entry.reject("symmetric activations are i8");
  return scheme;
}

inline std::optional<IntegerKernel> read_integer_kernel(const JsonEntry& entry, const Schema& schema) {
  using Result = IntegerKernel::Result;
  if (entry->is_boolean() && !entry->get<bool>()) return std::nullopt;
  entry.require(entry->is_string() || entry->is_object(), R"(false, "free", "shared", or a scale and a zero point)");
  IntegerKernel kernel;
  if (entry->is_string()) {
    if (entry.position_of("kind of result", entry.text(), Strings{"free", "shared"}) == 1)
      kernel.result = Result::shared;
  } else {
    entry.allow_keys({"scale", "zero_point"});
    const JsonEntry scale = entry.at("scale");
    const auto zero_point = entry.find("zero_point");
    scale.require(scale->is_number() && scale.number() > 1e-18 && scale.number() < 1e18, "a positive scale");
    kernel = {.result = Result::fixed,
              .scale = static_cast<float>(scale.number()),
              .zero_point = zero_point ? zero_point->integer(-128, 255) : 0};
  }
  const bool is_layer = is_in(Strings{"Conv", "ConvTranspose", "Gemm", "MatMul"}, schema.name);
  if (schema.standard_index >= 0 && is_layer) kernel.weights.emplace();
  kernel.averages = !schema.traits.keeps_quantization && schema.traits.work == Work::computes;
  return kernel;
}

}  // namespace opmap::detail
