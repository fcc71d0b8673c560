#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "opmap/lower/options.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/lower/target.hpp"

namespace opmap {

/// A converted graph, or the reasons why there is none.
template <class Ops>
class Conversion {
 public:
  Conversion(std::shared_ptr<const detail::Module> module, Report report)
      : module_(std::move(module)), report_(std::move(report)) {}

  explicit operator bool() const { return report_.refusals.empty(); }
  [[nodiscard]] const Report& report() const& { return report_; }
  [[nodiscard]] Report report() const&& { return report_; }

  /// Throws an Error with the ways out and the causes, if some node could not be converted.
  [[nodiscard]] Graph<Ops> value() const {
    if (!*this) throw_unsupported(detail::show_refusals(report_));
    return Graph<Ops>(module_);
  }

 private:
  std::shared_ptr<const detail::Module> module_;
  Report report_;
};

namespace detail {
/// Converts `module` in place. With `parts`, what the target cannot take falls back to a host.
OPMAP_COMPILED_ONCE Report convert_module(Module& module, TargetTable target, const ConvertOptions& options,
                                          std::vector<PartModule>* parts = nullptr);

/// Moves the neighbours of the ops whose ports have layouts, so that the fewest bytes are converted.
OPMAP_COMPILED_ONCE void choose_layouts(PassState& context);

/// The target's table. Only one with layouts has them chosen.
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
#include "opmap/lower/detail/convert_impl.hpp"
#include "opmap/lower/detail/port_layouts_impl.hpp"
#endif
