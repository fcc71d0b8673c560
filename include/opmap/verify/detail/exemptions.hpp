#pragma once

// The boundary inputs on which a rule that states an assumption may be off.

#include <vector>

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

}  // namespace opmap::detail::checking
