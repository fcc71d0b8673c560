#pragma once

#include <algorithm>
#include <array>

#include "opmap/detail/ops/infer/all.hpp"
#include "opmap/detail/ops/standard_rows.hpp"

namespace opmap::detail {

/// Sorted by name.
inline constexpr auto standard_rows = []<class... Op>(OpSet<Op...>) {
  return std::array{&compiled_row<Op>...};
}(ops::All());

OPMAP_GATE const OpRow& standard_row(OpId index) { return *standard_rows.at(index); }

OPMAP_GATE const OpRow* find_standard_row(std::string_view name) {
  const auto* found = std::lower_bound(standard_rows.begin(), standard_rows.end(), name,
                                       [](const OpRow* row, std::string_view key) { return row->schema->name < key; });
  return found != standard_rows.end() && (*found)->schema->name == name ? *found : nullptr;
}

}  // namespace opmap::detail
