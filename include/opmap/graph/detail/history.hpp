#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <unordered_set>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/assumption.hpp"
#include "opmap/graph/step.hpp"

namespace opmap::detail {

using RecordId = std::uint32_t;
inline constexpr RecordId no_record = ~RecordId{0};

/// What a rule takes for granted.
struct Claims {
  std::vector<Assumption> named{};  ///< The user asked for these.
  std::vector<std::string> own{};   ///< In the words of an embedder's rule.

  [[nodiscard]] std::vector<std::string> statements() const {
    std::vector<std::string> all = own;
    for (const Assumption assumption : named) all.emplace_back(statement_of(assumption));
    return all;
  }

  [[nodiscard]] bool name_any_of(const std::vector<Assumption>& broken) const {
    return any_of(broken, [&](Assumption assumption) { return is_in(named, assumption); });
  }

  /// Whether they excuse boundary inputs that break these. Any such input may break what is said in own words.
  [[nodiscard]] bool excuse(const std::vector<Assumption>& broken) const { return !own.empty() || name_any_of(broken); }
};

/// A node of the source model, or one rewrite.
struct Record {
  Step step = Step::source;
  std::string name{};               ///< Of the source node (else of its first output), or of the rule.
  std::string op{};                 ///< Of the source node, or of the node that was replaced.
  std::vector<RecordId> parents{};  ///< The origins of the matched nodes, the principal one's first.
  Claims claims{};
  std::vector<std::string> trusted{};  ///< What the shape rules of described ops could not confirm. It excuses nothing.
  bool unchecked = false;              ///< The rewrite is itself the only definition of one of its sides.
  bool saturates = false;  ///< Its result is clipped to what later nodes need, so only theirs can be compared.
};

/// Every node points into this, so it is both their provenance and the log of rewrites. Copies share the records until
/// one of them changes, as the many parts of a partition never do.
class History {
 public:
  RecordId add(Record record) {
    const RecordId first = record.step == Step::source ? size()
                           : record.parents.empty()    ? no_record
                                                       : first_source(record.parents[0]);
    Log& log = own_log();
    log.first_sources.push_back(first);
    log.records.push_back(std::move(record));
    return size() - 1;
  }

  [[nodiscard]] RecordId size() const { return static_cast<RecordId>(log_->records.size()); }
  [[nodiscard]] const std::vector<Record>& records() const { return log_->records; }
  const Record& operator[](RecordId id) const { return log_->records[id]; }
  Record& edit(RecordId id) { return own_log().records[id]; }

  /// Makes `parent` the one by whose source the rewrite is cited.
  void lead_with(RecordId id, RecordId parent) {
    std::vector<RecordId>& parents = edit(id).parents;
    const auto found = std::find(parents.begin(), parents.end(), parent);
    if (found == parents.end()) return;
    std::iter_swap(parents.begin(), found);
    own_log().first_sources[id] = first_source(parent);
  }

  void truncate(RecordId count) {
    if (count == size()) return;
    own_log().records.resize(count);
    own_log().first_sources.resize(count);
  }

  /// The source node at the root of all that led to `id`, or no_record.
  [[nodiscard]] RecordId first_source(RecordId id) const { return id == no_record ? id : log_->first_sources[id]; }

  /// `id` and all that led to it, oldest first.
  [[nodiscard]] std::vector<RecordId> ancestry(RecordId id) const {
    std::vector<RecordId> found;
    std::unordered_set<RecordId> seen{no_record};
    if (seen.insert(id).second) found.push_back(id);
    for (std::size_t next = 0; next < found.size(); ++next) {
      for (const RecordId parent : log_->records[found[next]].parents) {
        if (seen.insert(parent).second) found.push_back(parent);
      }
    }
    std::sort(found.begin(), found.end());
    return found;
  }

 private:
  struct Log {
    std::vector<Record> records;
    std::vector<RecordId> first_sources;
  };

  Log& own_log() {
    if (log_.use_count() != 1) log_ = std::make_shared<Log>(*log_);
    return *log_;
  }

  std::shared_ptr<Log> log_ = std::make_shared<Log>();
};

}  // namespace opmap::detail
