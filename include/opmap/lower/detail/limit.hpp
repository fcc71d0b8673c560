#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string_view>

#include "opmap/graph/node.hpp"

namespace opmap::detail {

/// One condition on a node.
struct Limit {
  // Those before `dtype_rows` are about a port.
  enum class Kind : std::uint8_t {
    dtype_in,
    constant,
    static_shape,
    rank,
    size,
    values,
    unused,
    dtype_rows,
    attribute,
    broadcast,
    predicate,
  };
  using Row = detail::FixedList<DType, 24>;
  static constexpr double unbounded = std::numeric_limits<double>::infinity();

  [[nodiscard]] constexpr bool is_about_a_port() const { return kind < Kind::dtype_rows; }

  /// 0 stands for a graph that has no opset.
  [[nodiscard]] constexpr bool holds_at(int opset) const {
    const bool is_waived = waived_from > 0 && (opset == 0 || (opset >= waived_from && opset <= waived_until));
    return opset >= first_opset && !is_waived;
  }

  /// For an attribute that is a dtype, which is checked as a number and worded by name.
  constexpr void allow(DType dtype) {
    numbers.push_back(static_cast<double>(dtype));
    dtypes = dtypes | DTypeSet{dtype};
  }

  Kind kind = Kind::predicate;
  std::string_view subject{};  ///< A port (none stands for all), an attribute, or the wording of a predicate.
  std::optional<int> axis{};   ///< For a size; none stands for all.
  double low = -unbounded;
  double high = unbounded;
  std::int64_t multiple_of = 1;
  detail::FixedList<double, 16> numbers{};  ///< If there are any, the only ones allowed.
  detail::FixedList<std::string_view, 16> words{};
  bool may_be_absent = false;  ///< For an attribute.
  bool scalars_broadcast = false;
  DTypeSet dtypes{};
  detail::FixedList<Row, 16> rows{};
  bool (*holds)(const AnyNode& node) = nullptr;
  std::string_view member{};  ///< For an attribute: the type of the pointer to it, which tells its op.
  std::string (*name_of)(std::int64_t number) = nullptr;  ///< For an attribute that is an enum.
  bool takes_i64_for_i32 = false;                         ///< For rows.
  bool only_for_new_nodes = false;
  int first_opset = 0;  ///< It holds only for results at this opset or a later one.
  int waived_from = 0;  ///< If positive, it does not hold from this opset up to `waived_until`.
  int waived_until = 0;
};

}  // namespace opmap::detail
