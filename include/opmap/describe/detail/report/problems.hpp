#pragma once

// The nodes that fail, are refused, fall back or stay wide, each in its place in the source graph.

#include <algorithm>
#include <map>

#include "opmap/describe/detail/report/neighbourhood.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::detail::reporting {

class Problems {
 public:
  explicit Problems(const ReportFile& file) {
    if (file.before) {
      for_each_node_in(Access::store(*file.before), [&](const AnyNode& node) {
        nodes_.emplace(source_name(node), node);
        nodes_.emplace(node.label(), node);
      });
    }
    if (file.verification && file.verification->fault) add_fault(*file.verification->fault);
    if (file.conversion) add_conversion(*file.conversion);
  }

  [[nodiscard]] Markup markup() const {
    Markup first;
    Markup further;
    for (std::size_t k = 0; k < groups_.size(); ++k) (k < most_shown ? first : further) += section_for(k);
    if (groups_.size() > most_shown) first += folded(counted(groups_.size() - most_shown, "more cause"), further);
    return groups_.empty() ? first : tag("h2", "Problem nodes") + first;
  }

 private:
  /// The nodes of one cause.
  struct Group {
    std::string_view tone;
    std::string_view kind;
    Report::Cause cause;
  };

  // These keep the page small for a model with thousands of problems.
  static constexpr std::size_t most_shown = 8;
  static constexpr std::size_t most_open = 3;
  static constexpr std::size_t most_drawn = 400;
  static constexpr std::size_t most_drawn_in_group = 100;
  static constexpr std::size_t most_listed = 3;

  static Report::Obstacle cited(std::string label, std::string source, std::string detail) {
    return {.node = std::move(label),
            .op = {},
            .source = std::move(source),
            .limit = {},
            .found = {},
            .reason = {},
            .detail = std::move(detail)};
  }

  void add_fault(const Verification::Fault& fault) {
    if (fault.op.empty()) return;
    const std::string label = cat(printable(fault.op), ' ', quote(fault.node));
    groups_.push_back({"bad", "Wrong", {"the result first diverges here", {cited(label, fault.node, "")}}});
  }

  void add_conversion(const Report& report) {
    for (const Report::Cause& cause : report.causes) groups_.push_back({"bad", "Refused", cause});
    for (const Report::Cause& cause : report.host_causes) groups_.push_back({"host", "On the host", cause});
    for (const Group& group : groups_) {
      for (const Report::Obstacle& node : group.cause.nodes) tones_.emplace(node.source, group.tone);
    }
    std::map<std::string, std::vector<Report::Obstacle>> kept_wide;
    for (const auto& [node, reason, sensitivity] : report.kept_wide)
      kept_wide[reason].push_back(cited(node, node, sensitivity ? "its sensitivity is " + rough(*sensitivity) : ""));
    for (const auto& [reason, nodes] : kept_wide) groups_.push_back({"mixed", "Kept in f32", {reason, nodes}});
  }

  [[nodiscard]] Markup section_for(std::size_t index) const {
    const auto& [tone, kind, cause] = groups_[index];
    const std::size_t share = std::clamp<std::size_t>(most_drawn / groups_.size(), 1, most_drawn_in_group);
    const std::size_t drawn = index < most_drawn ? share : 0;
    Markup listed;
    Markup further;
    for (std::size_t k = 0; k < cause.nodes.size(); ++k)
      (k < most_listed ? listed : further) += entry_for(cause.nodes[k], tone, k < drawn, k == 0 && index < most_open);
    if (cause.nodes.size() > most_listed)
      listed += folded(counted(cause.nodes.size() - most_listed, "more node"), tag("div class=scroll", further));
    const auto ops = op_counts(cause.nodes);
    const Markup counts = ops.size() > 1 ? tag("small", show_main_ops(ops, 12)) : Markup();
    return tag(cat("section class=", tone),
               tag("h3", cat(kind, " · ", show_cause(cause))) + counts + listed + ways_out_of(cause));
  }

  [[nodiscard]] Markup entry_for(const Report::Obstacle& obstacle, std::string_view tone, bool is_drawn,
                                 bool is_open) const {
    const Markup line = name(shortened(obstacle.node, 200)) + tag("small", obstacle.detail);
    const auto found = is_drawn ? nodes_.find(obstacle.source) : nodes_.end();
    return found == nodes_.end() ? tag("div", line)
                                 : folded(line, Neighbourhood(found->second).markup(tone, tones_), is_open);
  }

  static Markup ways_out_of(const Report::Cause& cause) {
    const Report::Obstacle& first = cause.nodes[0];
    if (first.ways_out.empty()) return {};
    Rows rows{{"tried", first.reason}};
    for (const auto& [way, how] : first.ways_out) rows.push_back({way, how});
    return folded("What was tried, and other ways out", table({"", "for the first node"}, rows));
  }

  std::map<std::string, AnyNode> nodes_;  ///< By their names, and by their labels.
  Neighbourhood::Tones tones_;
  std::vector<Group> groups_;
};

}  // namespace opmap::detail::reporting
