#pragma once

#include <limits>

#include "opmap/core/error.hpp"

namespace opmap::detail {

/// Counts the steps of a computation, and ends it at a limit. A step takes about a nanosecond.
class WorkMeter {
 public:
  static constexpr double steps_per_element = 2;

  WorkMeter() = default;
  explicit WorkMeter(double limit) : limit_(limit) {}

  /// Steps that are refused do not count.
  void spend(double steps) {
    if (spent_ + steps > limit_) refuse();
    spent_ += steps;
  }

  [[nodiscard]] double spent() const { return spent_; }
  [[nodiscard]] bool has_refused() const { return has_refused_; }

  static constexpr const char* reason =
      "computing it would take constant folding past the work that a model of this size may ask for (max_folding_work)";

 private:
  [[noreturn]] void refuse() {
    has_refused_ = true;
    throw_unsupported(reason);
  }

  double limit_ = std::numeric_limits<double>::infinity();
  double spent_ = 0;
  bool has_refused_ = false;
};

/// The steps that a conversion's constant folding has left. With two accounts, a product that uses up its own does not
/// keep a weight from being transposed.
struct FoldingBudget {
  double moving = 0;     ///< To read operands and write results.
  double computing = 0;  ///< For all that kernels do beyond that.
};

}  // namespace opmap::detail
