#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/lower/report.hpp"
#include "opmap/lower/target.hpp"

namespace opmap {

namespace detail {
class PrecisionPass;

/// A step over the whole graph. Only a program that asks for one compiles it.
using Pass = std::function<void(PassContext&)>;

struct PrecisionRequest {
  PrecisionRequest() = default;
  PrecisionRequest(DType narrow, std::function<std::shared_ptr<PrecisionPass>()> make)
      : dtype(narrow), start(std::move(make)) {}

  DType dtype = f32;  ///< What takes the place of f32.
  std::function<std::shared_ptr<PrecisionPass>()> start;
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
  std::optional<std::size_t> stop_after{};  ///< Makes only so many simplifications and fusions. Lowering goes on.
  Strings explained{};                      ///< Rules whose nearest miss goes into the report.
  Precision precision{};
  PreferredLayout layout{};
  bool weighs_assumptions = false;  ///< Converts once more for each assumption that was missed, for `Report::gains`.
  std::function<void(detail::Module&)> when_bound{};  ///< Detail: verification watches the rewrites from there on.
};

/// A converted graph, or the reasons why there is none.
template <class Ops>
class Conversion {
 public:
  Conversion(std::shared_ptr<const detail::Module> module, Report report)
      : module_(std::move(module)), report_(std::move(report)) {}

  explicit operator bool() const { return report_.refusals.empty(); }
  [[nodiscard]] const Report& report() const& { return report_; }
  [[nodiscard]] Report report() const&& { return report_; }

  /// Throws an Error that lists every node that could not be converted.
  [[nodiscard]] Graph<Ops> value() const {
    if (!*this) detail::throw_unsupported(detail::show_refusals(report_));
    return Graph<Ops>(module_);
  }

 private:
  std::shared_ptr<const detail::Module> module_;
  Report report_;
};

namespace detail {
struct PartModule {
  std::shared_ptr<const Module> module;
  bool on_device = false;
};

/// Converts `module` in place. With `parts`, what the target cannot take falls back to a host.
OPMAP_GATE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options,
                                 std::vector<PartModule>* parts = nullptr);

/// Moves the neighbours of the ops whose ports have layouts, so that the fewest bytes are converted.
OPMAP_GATE void choose_layouts(PassContext& context);

/// The target's table. Only one with layouts refers to the code that chooses them.
template <class Target>
TargetTable table_for(const ConvertOptions& options = {}) {
  if (options.layout.add_to && !std::is_same_v<typename Target::op_set, AnyOp>)
    throw_invalid("in_layout makes ops outside the target's op set; convert onto profile_of<Target>() instead");
  TargetTable table = table_of<Target>();
  if constexpr ([]<class... Op>(OpSet<Op...>) {
                  return (layouts::has_layouts(Op::schema) || ...);
                }(SupportedOps<Target>())) {
    table.has_layouts = true;
    table.choose_layouts = &choose_layouts;
  }
  return table;
}
}  // namespace detail

/// Simplifies and fuses a graph, and lowers it onto a target. The source graph does not change.
template <class Target>
Conversion<typename Target::op_set> convert(Graph<> source, const ConvertOptions& options = {}) {
  static_assert(valid<Target>);
  const std::shared_ptr<detail::Module> module = detail::take_module(std::move(source));
  Report report = detail::convert_module(*module, detail::table_for<Target>(options), options);
  return {module, std::move(report)};
}

}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/lower/convert_impl.hpp"
#include "opmap/detail/lower/port_layouts_impl.hpp"
#endif
