#include "precision.hpp"

#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "sample_sets.hpp"
#include "source_model.hpp"

namespace opmap::command {

Precision precision_for(const Graph<>& graph, const Source& source) {
  const auto& [name, calibration, percentile, max_error, kept_nodes] = source.precision;
  if (percentile && name != "int8") throw_invalid("--percentile needs --precision int8");
  if (name.empty()) {
    if (!kept_nodes.empty()) throw_invalid("--keep-precision needs --precision");
    if (!calibration.empty() || max_error)
      throw_invalid(max_error ? "--max-error" : "--calibration", " needs --precision");
    return {};
  }
  if (name != "fp16" && name != "bf16" && name != "int8")
    throw_invalid("there is no precision ", detail::quote(name), "; there are fp16, bf16 and int8");
  const NodeFilter kept = nodes_named(graph, kept_nodes, "--keep-precision");
  const auto [sets, names] = calibration.empty() ? SampleSets() : read_calibration(graph, source);
  if (name == "int8") return in_int8({sets, percentile.value_or(100), max_error, {}, kept, names});
  return (name == "fp16" ? in_fp16 : in_bf16)({sets, max_error, {}, kept, names});
}

}  // namespace opmap::command
