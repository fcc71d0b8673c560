#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "opmap/core/enum_set.hpp"

namespace opmap {

/// What a rule may take for granted only if the user asks for it, by name, in `RuleOptions::assumed`.
enum class Assumption : std::uint8_t {
  same_names,
  nonempty,
  small_mean,
  finite_scores,
  visible_key,
  int32_arithmetic,
  onnx_semantics,
  other_draws,
};

namespace detail {

struct AssumptionFacts {
  std::string_view name;
  std::string_view text;
};

inline constexpr std::array assumption_facts{
    AssumptionFacts{"same-names", "sizes with the same name are equal"},
    AssumptionFacts{"nonempty", "no layer gets an empty tensor"},
    AssumptionFacts{"small-mean", "what is normalized has no mean far above its deviation"},
    AssumptionFacts{"finite-scores", "attention scores are finite, and far above the fill of their mask"},
    AssumptionFacts{"visible-key", "no mask hides all keys from a query"},
    AssumptionFacts{"int32-arithmetic", "the arithmetic behind an input that was narrowed to i32 fits i32"},
    AssumptionFacts{"onnx-semantics", "ONNX's text is meant where ONNX Runtime computes something else"},
    AssumptionFacts{"other-draws", "a random op with a seed may draw other numbers"},
};

using AssumptionSet = EnumSet<Assumption>;

}  // namespace detail

inline constexpr auto all_assumptions = [] {
  std::array<Assumption, detail::assumption_facts.size()> all{};
  for (std::size_t k = 0; k < all.size(); ++k) all[k] = static_cast<Assumption>(k);
  return all;
}();

/// Its name, as `--assume` takes it.
constexpr std::string_view to_string(Assumption assumption) {
  return detail::assumption_facts[static_cast<std::size_t>(assumption)].name;
}

/// What it says.
constexpr std::string_view statement_of(Assumption assumption) {
  return detail::assumption_facts[static_cast<std::size_t>(assumption)].text;
}

}  // namespace opmap
