#pragma once

#include "../../examples/mobile/target.hpp"
#include "opmap/lower/partition.hpp"
#include "opmap/opmap.hpp"
#include "support/graphs.hpp"

using mobile::Phone;

inline Tensor weights(const Ints& shape) { return generate_tensor(f32, shape, static_cast<std::uint64_t>(shape[0])); }

/// The result, which must compute the same, and have no i64.
inline Graph<> on_phone(const Graph<>& source, const opmap::ConvertOptions& options = {}) {
  const auto conversion = opmap::convert<Phone>(source, options);
  const Graph<> result = conversion.value();
  CAPTURE(conversion.report().warnings);
  CHECK(conversion.report().warnings.empty());
  CHECK_THAT(result, ComputesTheSameAs(source));
  for (const Value constant : result.constants()) CHECK(constant.dtype() != i64);
  return result;
}

template <class Op>
std::ptrdiff_t count_in(const Graph<>& graph) {
  const auto nodes = graph.nodes();
  return std::count_if(nodes.begin(), nodes.end(), [](const AnyNode& node) { return node.is<Op>(); });
}

template <class Target = Phone>
std::string refusal_of(const Graph<>& source) {
  const opmap::Report report = opmap::convert<Target>(source).report();
  return report.refusals.empty() ? "it converts" : report.refusals[0].text;
}
