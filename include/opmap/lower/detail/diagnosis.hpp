#pragma once

// Says why the search could not place a node.

#include "opmap/lower/detail/cost.hpp"

namespace opmap::detail {

/// What it costs to place a node, or why it cannot be placed.
struct Outcome {
  /// Failures are listed from the most telling to the least.
  enum class Kind : std::uint8_t { placed, stuck, refused, disabled, circular, over_budget };

  Kind kind = Kind::placed;
  double cost = 0;
  std::string reason{};
  std::string short_reason{};  ///< For citing it within another.

  explicit operator bool() const { return kind == Kind::placed; }
};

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
  Outcome sum_up(const Violation& violation) && {
    constexpr std::size_t usual_count = 3;
    constexpr std::size_t longest_citation = 160;
    sort_by(failures_, [](const Failure& a, const Failure& b) {
      return a.is_targets_own != b.is_targets_own ? a.is_targets_own : a.outcome.kind < b.outcome.kind;
    });
    Outcome sum{Outcome::Kind::stuck, 0, violation.text(), violation.text()};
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

  std::vector<Failure> failures_;
};

}  // namespace opmap::detail
