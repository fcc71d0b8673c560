#include "precision.hpp"

#include <utility>
#include <vector>

#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "tensor_files.hpp"

namespace opmap::command {

Precision precision_for(const Graph<>& graph, const PrecisionFlags& flags) {
  const auto& [name, folder, percentile, max_error] = flags;
  if (percentile && name != "int8") throw_invalid("--percentile needs --precision int8");
  if (name.empty()) {
    if (!folder.empty() || max_error) throw_invalid(max_error ? "--max-error" : "--calibration", " needs --precision");
    return {};
  }
  if (name != "fp16" && name != "bf16" && name != "int8")
    throw_invalid("there is no precision ", detail::quote(name), "; there are fp16, bf16 and int8");
  std::vector<std::vector<Tensor>> sets;
  if (!folder.empty()) sets = read_input_sets(graph, folder);
  if (name == "int8") return in_int8({std::move(sets), percentile.value_or(100), max_error});
  return (name == "fp16" ? in_fp16 : in_bf16)({std::move(sets), max_error});
}

}  // namespace opmap::command
