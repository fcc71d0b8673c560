#pragma once

#include <cstdint>
#include <memory>

#include "opmap/core/dim.hpp"

namespace opmap::detail {

/// The unknown sizes of one model, and what its ops demand of them. Every answer holds whenever the model runs;
/// false proves nothing.
class Symbols {
 public:
  Dim fresh() { return unnamed_dim(++count_); }
  [[nodiscard]] std::int64_t count() const { return count_; }

  [[nodiscard]] OPMAP_COMPILED_ONCE bool equal(const Dim& a, const Dim& b) const;
  [[nodiscard]] OPMAP_COMPILED_ONCE bool differ(const Dim& a, const Dim& b) const;
  [[nodiscard]] OPMAP_COMPILED_ONCE bool at_most(const Dim& a, const Dim& b) const;
  [[nodiscard]] bool positive(const Dim& dim) const { return at_most(1, dim); }

  /// An equal Dim, with the demanded equalities applied.
  [[nodiscard]] OPMAP_COMPILED_ONCE Dim resolve(const Dim& dim) const;

  /// Only for what every run of the model demands: never from inside a subgraph.
  OPMAP_COMPILED_ONCE void demand_equal(const Dim& a, const Dim& b);
  OPMAP_COMPILED_ONCE void demand_at_least(const Dim& dim, std::int64_t least);

  /// Ignores further demands. For rewrites, whose trial nodes may be dropped.
  void stop_recording() { recording_ = false; }

  /// For when the model is cut, or its inputs are retyped. Its types must then be inferred anew.
  void forget_demands() {
    demands_.reset();
    recording_ = true;
  }

 private:
  struct Demands;

  OPMAP_COMPILED_ONCE Demands& own_demands();

  std::int64_t count_ = 0;
  bool recording_ = true;
  std::shared_ptr<Demands> demands_;  ///< Copies share them until one adds to them.
};

}  // namespace opmap::detail
