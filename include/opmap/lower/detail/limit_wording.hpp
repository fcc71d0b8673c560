#pragma once

// What a limit demands, in words: for refusals and for the support table alike.

#include <string>

#include "opmap/lower/limits.hpp"

namespace opmap::detail {

/// Whole numbers without an exponent.
inline std::string show_number(double number) {
  const bool is_whole =
      number > -1e15 && number < 1e15 && static_cast<double>(static_cast<std::int64_t>(number)) == number;
  return is_whole ? cat(static_cast<std::int64_t>(number)) : cat(number);
}

/// A dtype or an enum by its name.
inline std::string show_choice(const Limit& limit, double number) {
  if (!limit.dtypes.empty()) return cat(static_cast<DType>(number));
  return limit.name_of != nullptr ? limit.name_of(static_cast<std::int64_t>(number)) : show_number(number);
}

inline std::string show_allowed(const Limit& limit) {
  Strings choices;
  for (const double number : limit.numbers) choices.push_back(show_choice(limit, number));
  for (const std::string_view word : limit.words) choices.push_back(printable(word));
  const std::string low = show_number(limit.low);
  const std::string high = show_number(limit.high);
  Strings bounds;
  if (limit.low == -Limit::unbounded) {
    if (limit.high != Limit::unbounded) bounds.push_back("at most " + high);
  } else if (limit.low != Limit::unbounded) {
    bounds.push_back(limit.high == Limit::unbounded ? "at least " + low
                     : low == high                  ? low
                                                    : cat("from ", low, " to ", high));
  }
  if (limit.multiple_of != 1) bounds.push_back(cat("a multiple of ", limit.multiple_of));
  if (!bounds.empty()) choices.push_back(join(bounds, " and "));
  if (limit.may_be_absent) choices.emplace_back("left out");
  return join(choices, " or ");
}

/// A set that holds `unknown` was written as all but a few.
inline std::string show_dtype_demand(DTypeSet allowed) {
  return allowed.contains(DType::unknown)
             ? cat("cannot be ", DTypeSet::all() - allowed)
             : cat(allowed.only() != DType::unknown ? "must be " : "must be one of ", allowed);
}

inline bool allows_any_size(const Limit& limit) {
  return limit.numbers.empty() && limit.low <= 0 && limit.high == Limit::unbounded && limit.multiple_of == 1;
}

/// `who` is the port, or what stands for it.
inline std::string show_demand(const Limit& limit, const std::string& who) {
  using Kind = Limit::Kind;
  switch (limit.kind) {
    case Kind::dtype_in: return cat(who, ' ', show_dtype_demand(limit.dtypes));
    case Kind::constant: return who + " must be a constant";
    case Kind::static_shape: return who + " must have a static shape";
    case Kind::rank:
      return cat("the rank of ", who, " must be ", allows_any_size(limit) ? "known" : show_allowed(limit));
    case Kind::size:
      return cat(limit.axis ? cat("axis ", *limit.axis) : "each axis", " of ", who, " must be ", show_allowed(limit));
    case Kind::values: return cat(who, " must be a constant whose elements are ", show_allowed(limit));
    case Kind::unused: return who + " must not be used";
    case Kind::attribute: return cat(limit.subject, " must be ", show_allowed(limit));
    case Kind::broadcast:
      return limit.scalars_broadcast ? "only scalars may be broadcast" : "no input may be broadcast";
    case Kind::predicate: return cat("the target requires that ", limit.subject);
    case Kind::dtype_rows: break;
  }
  return "its dtypes must be " + join(limit.rows, " or ");
}

inline std::string to_string(const Limit& limit) {
  return show_demand(limit, limit.subject.empty() ? "every tensor" : quote(limit.subject));
}

}  // namespace opmap::detail
