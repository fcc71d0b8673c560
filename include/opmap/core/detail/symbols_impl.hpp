#pragma once

#include <atomic>
#include <memory>
#include <tuple>
#include <unordered_map>

#include "opmap/core/detail/symbols.hpp"
#include "opmap/core/lists.hpp"
// After dim.hpp, of which it is a part.
#include "opmap/core/detail/dim_impl.hpp"

namespace opmap::detail {
namespace dim_algebra {

/// From an expression without an offset to a better known one.
using Equalities = std::unordered_map<Dim, Dim, Hash>;

/// Stopping early, when `steps` run out, still gives an equal Dim.
inline Dim apply_equalities(const Dim& dim, const Equalities& equalities, int& steps) {
  if (!has_part(dim, [&](const Dim& part) { return equalities.contains(part); })) return dim;
  const auto look_up = [&](const Dim& part) -> std::optional<Dim> {
    const auto found = equalities.find(part);
    if (found == equalities.end() || --steps < 0) return std::nullopt;
    return apply_equalities(found->second, equalities, steps);
  };
  const Dim result = rebuild(dim, look_up);
  if (result.is_unknown()) return dim;
  return steps < 0 ? result : apply_equalities(result, equalities, steps);
}

/// Notes `dim >= least`, and what follows for its parts.
inline void raise_floor(Floors& floors, const Dim& dim, std::int64_t least) {
  if (dim.is_constant() || dim.is_unknown() || !is_moderate(least) || bounds(dim, &floors).low >= least) return;
  const Dim bare = Parts::with_offset(dim, 0);
  least -= Parts::offset(dim);
  floors.least[bare] = least;
  const Expression& expression = *Parts::expression(bare);
  if (const std::int64_t divisor = constant_divisor(bare); divisor != 0) {
    raise_floor(floors, expression.operands[0], multiply_bounds(least, divisor));
  } else if (expression.kind == Kind::min || (expression.kind == Kind::broadcast && least == 1)) {
    for (const Dim& operand : expression.operands) raise_floor(floors, operand, least);
  } else if (expression.terms.size() == 1 && expression.terms[0].coefficient > 0) {
    const Term& term = expression.terms[0];
    for (const Dim& atom : term.atoms) {
      if (term.atoms.size() == 1) {
        raise_floor(floors, atom, -divide_down(-least, term.coefficient));
      } else if (least > 0 && bounds(atom, &floors).low >= 0) {
        raise_floor(floors, atom, 1);
      }
    }
  }
}

}  // namespace dim_algebra

struct Symbols::Demands {
  dim_algebra::Equalities equalities;
  dim_algebra::Floors floors;
};

/// The caller is about to change them, so remembered answers no longer count.
OPMAP_COMPILED_ONCE Symbols::Demands& Symbols::own_demands() {
  if (demands_.use_count() != 1) demands_ = std::make_shared<Demands>(demands_ ? *demands_ : Demands());
  static std::atomic<std::uint64_t> revisions = 0;
  demands_->floors.revision = ++revisions;
  return *demands_;
}

OPMAP_COMPILED_ONCE Dim Symbols::resolve(const Dim& dim) const {
  if (dim.is_constant() || !demands_ || demands_->equalities.empty()) return dim;
  return DimMemo::recall(DimMemo::Question::resolve, dim, 0, demands_->floors.revision, [&] {
    int steps = 32;
    return dim_algebra::apply_equalities(dim, demands_->equalities, steps);
  });
}

OPMAP_COMPILED_ONCE bool Symbols::equal(const Dim& a, const Dim& b) const { return a == b || resolve(a) == resolve(b); }

OPMAP_COMPILED_ONCE bool Symbols::differ(const Dim& a, const Dim& b) const {
  return dim_algebra::differ(a, b, demands_ ? &demands_->floors : nullptr);
}

OPMAP_COMPILED_ONCE bool Symbols::at_most(const Dim& a, const Dim& b) const {
  const dim_algebra::Floors* floors = demands_ ? &demands_->floors : nullptr;
  if (dim_algebra::at_most(a, b, floors)) return true;
  const Dim left = resolve(a);
  const Dim right = resolve(b);
  return (left != a || right != b) && dim_algebra::at_most(left, right, floors);
}

OPMAP_COMPILED_ONCE void Symbols::demand_equal(const Dim& a, const Dim& b) {
  using dim_algebra::Parts;
  if (!recording_ || a == b) return;
  Dim vague = resolve(a);
  Dim known = resolve(b);
  const Dim gap = vague - known;
  if (gap.is_constant() || gap.is_unknown()) return;
  // The side that goes is the one with the newest unnamed symbol, or else a lone symbol, or else the longer one.
  const auto rank = [&](const Dim& side, const Dim& other) {
    const std::vector<Dim> others = symbols_in(other);
    const bool lone = dim_algebra::length_of(side) == 1 && !is_in(others, Parts::with_offset(side, 0));
    return std::tuple(!side.is_constant(), newest_unnamed(side), lone, dim_algebra::length_of(side));
  };
  if (rank(vague, known) < rank(known, vague)) std::swap(vague, known);
  const Dim value = known - Parts::offset(vague);
  if (!value.is_unknown()) own_demands().equalities.emplace(Parts::with_offset(vague, 0), value);
}

OPMAP_COMPILED_ONCE void Symbols::demand_at_least(const Dim& dim, std::int64_t least) {
  if (!recording_ || dim.is_constant()) return;
  const bool is_known = demands_ && dim_algebra::bounds(dim, &demands_->floors).low >= least;
  if (!is_known) dim_algebra::raise_floor(own_demands().floors, dim, least);
}

}  // namespace opmap::detail
