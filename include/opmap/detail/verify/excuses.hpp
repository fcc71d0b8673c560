#pragma once

// The boundary inputs on which a rule that states an assumption may be off.

#include <string>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/graph/assumption.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::checking {

using Assumptions = std::vector<Assumption>;

/// A float mask that is filled with zeros or infinities may hide all keys.
inline Assumptions broken_by(Fill fill) {
  switch (fill) {
    case Fill::zeros: return {Assumption::visible_key};
    case Fill::ones:
    case Fill::shifted: return {Assumption::small_mean};
    case Fill::huge:
    case Fill::with_nan: return {Assumption::finite_scores};
    case Fill::with_infinity: return {Assumption::finite_scores, Assumption::visible_key};
    default: return {};
  }
}

/// What one rewrite takes for granted. A named assumption gets into its record only if the user asked for it.
class Claims {
 public:
  explicit Claims(const Strings& statements) {
    for (const Assumption assumption : all_assumptions) {
      if (is_in(statements, statement_of(assumption))) named_.push_back(assumption);
    }
    const auto is_named = [&](const std::string& statement) {
      return any_of(named_, [&](Assumption assumption) { return statement == statement_of(assumption); });
    };
    has_own_ = !all_of(statements, is_named);
  }

  [[nodiscard]] bool name_any_of(const Assumptions& broken) const {
    return any_of(broken, [&](Assumption assumption) { return is_in(named_, assumption); });
  }

  /// Whether they excuse boundary inputs that break these. Any such input may break what an embedder says in own words.
  [[nodiscard]] bool excuse(const Assumptions& broken) const { return has_own_ || name_any_of(broken); }

 private:
  Assumptions named_;
  bool has_own_ = false;
};

}  // namespace opmap::detail::checking
