#pragma once

#include <functional>

#include "opmap/core/progress.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/lower/target.hpp"

namespace opmap {

namespace detail {
class PrecisionPass;

struct PrecisionRequest {
  std::string_view name = "f32";
  DType floats = f32;  ///< What takes the place of f32.
  bool has_integer_layers = false;
  int oldest_opset = 0;  ///< That can express it.
  std::function<std::shared_ptr<PrecisionPass>()> start{};
};
}  // namespace detail

/// What to compute in. By default the model's own dtypes; `opmap/precision/half.hpp` and `int8.hpp` make the others.
struct Precision {
  detail::PrecisionRequest request{};
};

/// By default ONNX's own; `in_layout`, from `opmap/lower/in_layout.hpp`, makes the others.
struct PreferredLayout {
  std::function<void(detail::TargetTable&)> add_to{};
};

struct ConvertOptions {
  std::optional<int> opset{};  ///< Limits the result to what this ONNX opset can express, in place of the target's own.
  bool simplify = true;
  RuleOptions rules{};
  std::optional<std::size_t> stop_after{};  ///< It limits simplifications and fusions, but not legalization.
  Strings explained{};                      ///< Rules whose nearest miss goes into the report.
  Precision precision{};
  PreferredLayout layout{};
  bool weighs_assumptions = false;  ///< Converts once more for each assumption that was missed, for `Report::gains`.
  std::vector<Pass> passes{};       ///< They run after those of the target that follow the same pass.
  NodeFilter on_host{};  ///< For `partition`: the nodes that stay on the host although the target may take them.
  Progress progress{};   ///< Its stages are the passes. If it returns false, the conversion throws Cancelled.
  std::function<void(detail::Module&)> when_bound{};  ///< Detail: verification watches the rewrites from there on.
};

namespace detail {

struct PartModule {
  std::shared_ptr<const Module> module;
  bool on_device = false;
};

}  // namespace detail
}  // namespace opmap
