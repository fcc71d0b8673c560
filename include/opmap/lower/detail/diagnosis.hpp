#pragma once

// Says why the search could not place a node.

#include <memory>

#include "opmap/lower/detail/cost.hpp"

namespace opmap::detail {

/// The obstacle at the end of the most promising chain of lowering patterns.
struct RootCause {
  enum class Kind : std::uint8_t {
    limit,       ///< The target has the op, but the node breaks a limit, or the opset cannot express it.
    no_mapping,  ///< The target has patterns of its own for the op, and all decline the node.
    missing_op,
  };

  Kind kind = Kind::limit;
  std::string op{};  ///< Of the node that meets it, which a pattern may have emitted.
  Violation violation{};
  std::string declined{};  ///< Why patterns did not apply.
  std::string emitted{};   ///< The op by which the chain's first pattern leads there.
};

/// What it costs to place a node, or why it cannot be placed.
struct Outcome {
  /// Failures are listed from the most telling to the least.
  enum class Kind : std::uint8_t { placed, stuck, refused, disabled, circular, over_budget };

  Kind kind = Kind::placed;
  double cost = 0;
  std::string reason{};
  std::string short_reason{};  ///< For citing it within another.

  std::shared_ptr<const RootCause> root{};  ///< Null unless the search got stuck.

  explicit operator bool() const { return kind == Kind::placed; }
};

/// The failure of a pattern that has emitted a node of `op`, which failed so.
inline Outcome failure_for_want_of(const std::string& op, const Outcome& inner) {
  Outcome failure{inner.kind, 0, cat("it needs ", op, " (", inner.short_reason, ")")};
  if (!inner.root) return failure;
  RootCause root = *inner.root;
  root.emitted = op;
  if (root.kind == RootCause::Kind::missing_op) root.op = op;  // The nearest missing op is the one to add.
  failure.root = std::make_shared<const RootCause>(std::move(root));
  return failure;
}

/// What became of the alternatives for one node.
class Diagnosis {
 public:
  void note(const Alternative& alternative, Outcome outcome) {
    const bool says_little = alternative.only_reshapes || alternative.tier == form_tier;
    if (outcome.reason.empty() || (says_little && outcome.kind != Outcome::Kind::stuck)) return;
    note(alternative.tier, alternative.pattern != nullptr ? alternative.pattern->info.name : std::string(cast_around),
         std::move(outcome));
  }

  void note(Tier tier, const std::string& name, Outcome outcome) {
    const auto is_same = [&](const Failure& earlier) { return earlier.name == name; };
    if (!any_of(failures_, is_same))
      failures_.push_back({tier == mapping_tier || tier == target_tier, name, std::move(outcome)});
  }

  /// The limit that the node violates; then why the target's own patterns failed, and the most promising others.
  Outcome sum_up(const AnyNode& node, const Violation& violation) && {
    constexpr std::size_t usual_count = 3;
    constexpr std::size_t longest_citation = 160;
    sort_by(failures_, [](const Failure& a, const Failure& b) {
      return a.is_targets_own != b.is_targets_own ? a.is_targets_own : a.outcome.kind < b.outcome.kind;
    });
    Outcome sum{Outcome::Kind::stuck, 0, violation.text(), violation.text()};
    sum.root = std::make_shared<const RootCause>(root_cause(node.op_name(), violation));
    std::size_t told = 0;
    for (; told < failures_.size() && (told < usual_count || failures_[told].is_targets_own); ++told)
      sum.reason += "; " + failures_[told].text();
    if (told < failures_.size()) sum.reason += cat("; and ", failures_.size() - told, " more");

    if (failures_.empty() || violation.cause != Violation::Cause::op) return sum;
    const Failure& first = failures_[0];
    if (first.is_targets_own)
      sum.short_reason = first.text();
    else if (failures_.size() == 1 && first.outcome.kind < Outcome::Kind::circular &&
             sum.reason.size() <= longest_citation)
      sum.short_reason = sum.reason;
    return sum;
  }

 private:
  struct Failure {
    bool is_targets_own;
    std::string name;
    Outcome outcome;

    [[nodiscard]] std::string text() const { return name + ": " + outcome.reason; }
  };

  /// What stops the target's own patterns counts first, and then what stops the decomposition that came nearest.
  [[nodiscard]] RootCause root_cause(const std::string& op, const Violation& violation) const {
    using Kind = RootCause::Kind;
    if (violation.cause != Violation::Cause::op) return {Kind::limit, op, violation};
    const auto first_root = [&](FunctionRef<bool(const Failure&, const RootCause&)> holds) -> const RootCause* {
      for (const Failure& failure : failures_) {
        if (failure.outcome.root && holds(failure, *failure.outcome.root)) return failure.outcome.root.get();
      }
      return nullptr;
    };
    const auto limits_own_op = [&](const Failure& failure, const RootCause& root) {
      return root.kind == Kind::limit && (failure.is_targets_own || root.emitted == op);
    };
    const auto stops_own_pattern = [](const Failure& failure, const RootCause&) { return failure.is_targets_own; };
    const auto is_at_present_op = [](const Failure&, const RootCause& root) { return root.kind != Kind::missing_op; };
    const auto lacks_other_op = [&](const Failure&, const RootCause& root) { return root.op != op; };

    if (const RootCause* root = first_root(limits_own_op)) return *root;
    if (const RootCause* root = first_root(stops_own_pattern)) return *root;
    if (std::string reasons = declined(true); !reasons.empty()) return {Kind::no_mapping, op, {}, std::move(reasons)};
    if (const RootCause* root = first_root(is_at_present_op)) return *root;
    if (const RootCause* root = first_root(lacks_other_op)) return {Kind::missing_op, root->op, violation};
    return {Kind::missing_op, op, violation, declined(false)};
  }

  /// The reasons of the first few patterns that did not apply, among the target's own or among the others.
  [[nodiscard]] std::string declined(bool are_targets_own) const {
    constexpr std::size_t most = 3;
    Strings reasons;
    for (const Failure& failure : failures_) {
      const Outcome::Kind kind = failure.outcome.kind;
      const bool has_declined = kind == Outcome::Kind::refused || kind == Outcome::Kind::disabled;
      if (has_declined && failure.is_targets_own == are_targets_own && reasons.size() < most)
        reasons.push_back(failure.text());
    }
    return join(reasons, "; ");
  }

  std::vector<Failure> failures_;
};

}  // namespace opmap::detail
