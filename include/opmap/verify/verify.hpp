#pragma once

// Holds a graph against another, and a conversion against its source. See docs/verifying.md.

#include <optional>
#include <utility>

#include "opmap/lower/convert.hpp"
#include "opmap/verify/convert_function.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

/// Pairs the values of two graphs by name, and compares them layer by layer.
/// Throws if their inputs and outputs do not match, or if the reference does not run.
OPMAP_COMPILED_ONCE Verification verify(const Graph<>& reference, const Graph<>& result,
                                        const VerifyOptions& options = {});

/// Holds a graph against what an ONNX file of it at this opset would hold. Of the options it takes only the inputs.
OPMAP_COMPILED_ONCE Verification verify_saved_form(const Graph<>& graph, std::optional<int> opset = {},
                                                   const VerifyOptions& options = {});

/// Calls `convert` first on `source`, and then on slices of it. Where the result is wrong, it blames a rule.
/// Absent if the source is refused.
OPMAP_COMPILED_ONCE std::optional<Verification> verify_conversion(const Graph<>& source, const ConvertFunction& convert,
                                                                  const ConvertOptions& conversion = {},
                                                                  const VerifyOptions& options = {});

template <class Ops>
struct Verified {
  Conversion<Ops> conversion;
  std::optional<Verification> verification;  ///< Absent if the conversion was refused.

  explicit operator bool() const { return verification && *verification; }

  /// Throws an Error with the refusals, or with the fault.
  [[nodiscard]] Graph<Ops> value() const {
    if (verification && verification->fault) throw_unsupported(detail::show_fault(*verification->fault));
    return conversion.value();
  }
};

template <class Target>
Verified<typename Target::op_set> convert_and_verify(const Graph<>& source, const ConvertOptions& conversion = {},
                                                     const VerifyOptions& options = {}) {
  std::optional<Conversion<typename Target::op_set>> whole;
  const auto convert_one = [&](Graph<> graph, const ConvertOptions& own) -> std::optional<Graph<>> {
    const auto converted = convert<Target>(std::move(graph), own);
    if (!whole) whole = converted;
    return converted ? std::optional(Graph<>(converted.value())) : std::nullopt;
  };
  std::optional<Verification> verification = verify_conversion(source, convert_one, conversion, options);
  return {std::move(*whole), std::move(verification)};
}

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/verify/detail/verify_impl.hpp"
#endif
