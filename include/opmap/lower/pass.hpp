#pragma once

// An embedder's own steps of a conversion. See docs/embedding.md.

#include <functional>

#include "opmap/rewrite/detail/rule_descriptor.hpp"

namespace opmap {

/// What a pass works with. A rewrite is kept unless it turns what the target can take into what it cannot.
class PassContext {
 public:
  virtual ~PassContext() = default;

  /// The model as it is now. It follows the rewrites, and is valid while the pass runs.
  [[nodiscard]] virtual Graph<> graph() const = 0;

  /// Applies these rules until none fires.
  template <class... Rule>
  void apply(Rules<Rule...> rules) {
    apply_all(detail::rule_descriptors(detail::spliced(rules), Step::simplified));
  }

  /// Replaces one node by what `build` returns, as a rule would. Returns why it did not, if so.
  virtual std::optional<std::string> replace(const AnyNode& node, FunctionRef<Replacement(Builder<AnyOp>&)> build) = 0;

  /// Why the target would not take the node without decomposing it, if so.
  virtual std::optional<std::string> why_unsupported(const AnyNode& node) = 0;

  /// Adds a warning to the report.
  virtual void warn(std::string text) = 0;

 private:
  virtual void apply_all(std::vector<detail::RuleDescriptor> rules) = 0;
};

struct Pass {
  std::string name;
  std::string after;  ///< The name of the pass that it follows, as in `Report::passes`.
  std::function<void(PassContext&)> run;
};

/// A target's list of passes. Each is a struct with these members, and is named after its type unless it has a `name`:
///
///     static constexpr auto after = "fuse";
///     static void run(PassContext& context);
template <class... Each>
struct Passes {};

}  // namespace opmap
