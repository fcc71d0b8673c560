#include "precision.hpp"

#include <map>

#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "sample_sets.hpp"
#include "source_model.hpp"

namespace opmap::command {

Precision precision_for(const Graph<>& graph, const Source& source, SampleSets* samples) {
  const auto& [name, calibration, percentile, max_error, kept_nodes, given, metric] = source.precision;
  if (percentile && !name.starts_with("int8")) throw_invalid("--percentile needs --precision int8");
  if (name.empty()) {
    if (metric) throw_invalid("a metric needs --precision");
    if (!kept_nodes.empty()) throw_invalid("--keep-precision needs --precision");
    if (!calibration.empty() || max_error)
      throw_invalid(max_error ? "--max-error" : "--calibration", " needs --precision");
    return {};
  }
  const std::map<std::string, Precision (*)(HalfOptions)> without_ranges{
      {"fp16", in_fp16}, {"bf16", in_bf16}, {"w8", in_w8}, {"w4", in_w4}};
  if (!without_ranges.contains(name) && name != "int8" && name != "int8+fp16")
    throw_invalid("there is no precision ", detail::quote(name), "; there are fp16, bf16, int8, int8+fp16, w8 and w4");
  const NodeFilter kept = nodes_named(graph, kept_nodes, "--keep-precision");
  const auto [sets, names, unused] = calibration.empty() ? SampleSets() : read_calibration(graph, source);
  if (samples != nullptr) *samples = {sets, names};
  if (without_ranges.contains(name)) return without_ranges.at(name)({sets, max_error, metric, kept, names});
  return (name == "int8" ? in_int8
                         : in_int8_and_fp16)({sets, percentile.value_or(100), max_error, metric, kept, names});
}

}  // namespace opmap::command
