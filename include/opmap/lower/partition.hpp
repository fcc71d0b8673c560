#pragma once

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/lower/convert.hpp"

namespace opmap {

/// A stretch of a model that runs in one place. It takes the model's inputs and earlier parts' outputs, by name.
template <class Ops>
struct Part {
  Graph<> graph;
  std::optional<Graph<Ops>> device;  ///< The same graph, typed, unless it runs on the host.
};

/// A model of which the target takes what it can, and the host the rest, or the reasons why there is none.
template <class Ops>
class Partition {
 public:
  Partition(std::shared_ptr<const detail::Module> whole, std::vector<detail::PartModule> parts, Report report)
      : whole_(std::move(whole), std::move(report)), parts_(std::move(parts)) {}

  explicit operator bool() const { return static_cast<bool>(whole_); }
  [[nodiscard]] const Report& report() const& { return whole_.report(); }
  [[nodiscard]] Report report() const&& { return whole_.report(); }

  /// All parts as one graph. This and `parts` throw an Error that lists the nodes which not even a host can take.
  [[nodiscard]] Graph<> whole() const { return whole_.value(); }

  /// In the order in which they run.
  [[nodiscard]] std::vector<Part<Ops>> parts() const {
    static_cast<void>(whole());
    std::vector<Part<Ops>> all;
    for (const auto& [module, on_device] : parts_)
      all.push_back({Graph<>(module), on_device ? std::optional(Graph<Ops>(module)) : std::nullopt});
    return all;
  }

 private:
  Conversion<AnyOp> whole_;
  std::vector<detail::PartModule> parts_;
};

namespace detail {
template <class Ops>
Partition<Ops> partition_for(Graph<> source, TargetTable target, const ConvertOptions& options) {
  const std::shared_ptr<Module> module = take_module(std::move(source));
  std::vector<PartModule> parts;
  Report report = convert_module(*module, std::move(target), options, &parts);
  return {module, std::move(parts), std::move(report)};
}
}  // namespace detail

/// As `convert`, but what the target cannot take stays as standard ops, for a host.
template <class Target>
Partition<typename Target::op_set> partition(Graph<> source, const ConvertOptions& options = {}) {
  static_assert(valid<Target>);
  return detail::partition_for<typename Target::op_set>(std::move(source), detail::table_for<Target>(options), options);
}

}  // namespace opmap
