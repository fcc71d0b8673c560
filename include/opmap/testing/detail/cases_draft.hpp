#pragma once

// A node in the making, and what is demanded of it.

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <numeric>
#include <optional>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/lower/detail/check_limits.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::cases {

using Kind = Limit::Kind;

struct Input {
  bool is_present = false;
  bool is_constant = false;
  DType dtype = DType::unknown;
  Ints shape{};
  std::optional<Ints> list{};  ///< The elements of axes, sizes and the like.
  Tensor given{};              ///< An example's elements, which serve while the type stays.
};

struct Draft {
  Attributes attributes{};
  std::vector<Input> inputs{};
  std::size_t output_count = 1;
  bool is_literal = false;  ///< Otherwise its shapes are in ONNX's order, and count the channels of one group.
};

class Rng {
 public:
  explicit Rng(std::uint64_t seed) : draws_(seed) {}

  double unit() { return draws_.unit(); }
  bool chance(double probability) { return unit() < probability; }
  std::size_t below(std::size_t end) { return static_cast<std::size_t>(unit() * static_cast<double>(end)); }

  /// Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    return low + static_cast<std::int64_t>(unit() * static_cast<double>(std::max(high, low) - low + 1));
  }

  std::int64_t one_of(std::initializer_list<std::int64_t> choices) { return choices.begin()[below(choices.size())]; }

  template <class List>
  auto pick(const List& choices) {
    return choices[below(choices.size())];
  }

 private:
  Draws draws_;
};

/// Whether a port's or an attribute's name, in any case, holds one of these.
inline bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  const auto same = [](char a, char b) { return (a >= 'A' && a <= 'Z' ? a - 'A' + 'a' : a) == b; };
  return any_of(words, [&](std::string_view word) {
    return std::search(name.begin(), name.end(), word.begin(), word.end(), same) != name.end();
  });
}

inline bool takes_only_indices(const Port& port) { return (port.types.tensors - DTypeSet{i32, i64}).empty(); }

inline bool holds_indices(const Port& port) {
  return takes_only_indices(port) || mentions(port.name, {"indices", "index", "ids"});
}

/// Calls `visit(std::int64_t&)` or `visit(float&)` on each number of an attribute.
template <class Visit>
void for_each_number(AttributeValue& value, const Visit& visit) {
  if (auto* whole = std::get_if<std::int64_t>(&value)) visit(*whole);
  if (auto* real = std::get_if<float>(&value)) visit(*real);
  if (auto* wholes = std::get_if<Ints>(&value)) std::for_each(wholes->begin(), wholes->end(), visit);
  if (auto* reals = std::get_if<Floats>(&value)) std::for_each(reals->begin(), reals->end(), visit);
}

using Bounds = std::vector<const Limit*>;

inline bool allow(const Bounds& bounds, double number) {
  return all_of(bounds, [&](const Limit* limit) { return allows_number(*limit, number); });
}

/// The number nearest to `wanted`, and not below `least`, that all bounds allow.
inline std::optional<double> nearest_allowed(const Bounds& bounds, double wanted, bool is_whole,
                                             double least = -Limit::unbounded) {
  std::int64_t multiple = 1;
  std::vector<double> marks{wanted, least};
  for (const Limit* limit : bounds) {
    multiple = std::lcm(multiple, limit->multiple_of);
    marks.insert(marks.end(), {limit->low, limit->high});
    marks.insert(marks.end(), limit->numbers.begin(), limit->numbers.end());
  }
  const auto step = static_cast<double>(multiple);
  const bool is_rounded = is_whole || multiple > 1;
  std::optional<double> best;
  for (const double mark : marks) {
    for (const double rounded : {std::ceil(mark / step) * step, std::floor(mark / step) * step}) {
      const double number = is_rounded ? rounded : mark;
      if (!std::isfinite(number) || (is_whole && std::fabs(number) > 0x1p62)) continue;
      if (number >= least && allow(bounds, number) && (!best || std::fabs(number - wanted) < std::fabs(*best - wanted)))
        best = number;
    }
  }
  return best;
}

/// The target's limits on one op, and perhaps a goal: a narrower limit, whose port must be present too.
struct Demands {
  const OpDescriptor& descriptor;
  std::vector<Limit> limits;
  std::optional<Limit> goal{};

  [[nodiscard]] const Schema& schema() const { return *descriptor.schema; }
  [[nodiscard]] const Port& input_port(std::size_t position) const { return *port_at(schema().inputs, position); }

  /// Those of a kind that bind this port or attribute. The goal comes last.
  [[nodiscard]] Bounds on(Kind kind, std::string_view subject = {}) const {
    Bounds found;
    const auto add = [&](const Limit& limit) {
      if (limit.kind == kind && (limit.subject.empty() || limit.subject == subject)) found.push_back(&limit);
    };
    for (const Limit& limit : limits) add(limit);
    if (goal) add(*goal);
    return found;
  }

  [[nodiscard]] Bounds on_axis(const Port& port, std::int64_t axis, std::int64_t rank) const {
    Bounds found = on(Kind::size, port.name);
    std::erase_if(
        found, [&](const Limit* limit) { return limit->axis && *limit->axis != axis && *limit->axis != axis - rank; });
    return found;
  }

  [[nodiscard]] bool has(Kind kind, const Port& port) const { return !on(kind, port.name).empty(); }

  [[nodiscard]] bool wants(const Port& port) const {
    return goal && goal->is_about_a_port() && goal->kind != Kind::unused && goal->subject == port.name;
  }
};

/// What a node lacks. A number that is off says what it should be.
struct Flaw {
  const Limit* limit = nullptr;
  std::int64_t found = 0;
  std::int64_t wanted = 0;  ///< 0 if no size can mend it.
  std::optional<std::size_t> input{};
  std::size_t axis = 0;
};

inline void add_size_flaws(const Demands& demands, const Port& port, Value value, std::optional<std::size_t> input,
                           std::vector<Flaw>& flaws) {
  for (std::int64_t axis = 0; value && value.has_rank() && axis < value.rank(); ++axis) {
    const Bounds bounds = demands.on_axis(port, axis, value.rank());
    const std::optional<std::int64_t> size = value.dim(axis).constant();
    if (!size || allow(bounds, static_cast<double>(*size))) continue;
    const double wanted = nearest_allowed(bounds, static_cast<double>(*size), true, 1).value_or(0);
    flaws.push_back({bounds.back(), *size, static_cast<std::int64_t>(wanted), input, static_cast<std::size_t>(axis)});
  }
}

/// One for each element of a list that is off, so that mending one counts as progress.
inline void add_attribute_flaws(const Demands& demands, const Limit& limit, const AnyNode& node,
                                std::vector<Flaw>& flaws) {
  const Attributes attributes = node.attributes();
  const auto* list = std::get_if<Ints>(find_attribute(attributes, limit.subject));
  if (list == nullptr) {
    flaws.push_back({&limit});
    return;
  }
  for (const std::int64_t element : *list) {
    const auto number = static_cast<double>(element);
    if (allows_number(limit, number)) continue;
    const double wanted = nearest_allowed(demands.on(Kind::attribute, limit.subject), number, true, 1).value_or(0);
    flaws.push_back({&limit, element, static_cast<std::int64_t>(wanted)});
  }
}

/// A limit holds of an omitted port, or of an axis that is not there, but a goal does not.
inline bool has_subject(const Limit& goal, const AnyNode& node) {
  if (!goal.is_about_a_port() || goal.kind == Kind::unused) return true;
  for (std::size_t port = 0; port < port_count(node.schema()); ++port) {
    if (goal.subject != nth_port(node.schema(), port).name) continue;
    const Values values = values_at(node, port);
    if (values.empty() || !goal.axis) return !values.empty();
    return values[0].has_rank() && *goal.axis < values[0].rank() && *goal.axis >= -values[0].rank();
  }
  return false;
}

inline bool meets(const Limit& goal, const AnyNode& node) {
  return has_subject(goal, node) && !violation_of(goal, node);
}

inline std::vector<Flaw> flaws_of(const Demands& demands, const AnyNode& node) {
  std::vector<Flaw> flaws;
  for (std::size_t k = 0; k < node.input_count(); ++k)
    add_size_flaws(demands, demands.input_port(k), node.input(k), k, flaws);
  for (std::size_t k = 0; k < node.output_count(); ++k)
    add_size_flaws(demands, *port_at(node.schema().outputs, k), node.output(k), std::nullopt, flaws);
  const bool sizes_hold = flaws.empty();
  const auto check = [&](const Limit& limit) {
    if ((limit.kind == Kind::size && !sizes_hold) || !violation_of(limit, node)) return;
    if (limit.kind == Kind::attribute)
      add_attribute_flaws(demands, limit, node, flaws);
    else
      flaws.push_back({&limit});
  };
  for (const Limit& limit : demands.limits) check(limit);
  if (demands.goal && !has_subject(*demands.goal, node))
    flaws.push_back({&*demands.goal});
  else if (demands.goal)
    check(*demands.goal);
  return flaws;
}

}  // namespace opmap::detail::cases
