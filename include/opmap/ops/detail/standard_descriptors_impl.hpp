#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "opmap/ops/detail/infer/all.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail {

/// Sorted by name.
inline constexpr auto standard_descriptors = []<class... Op>(OpSet<Op...>) {
  return std::array{&compiled_descriptor<Op>...};
}(ops::All());

OPMAP_COMPILED_ONCE const OpDescriptor& standard_descriptor(OpId index) { return *standard_descriptors.at(index); }

OPMAP_COMPILED_ONCE const OpDescriptor* find_standard_descriptor(std::string_view name) {
  const auto* found = std::lower_bound(
      standard_descriptors.begin(), standard_descriptors.end(), name,
      [](const OpDescriptor* descriptor, std::string_view key) { return descriptor->schema->name < key; });
  return found != standard_descriptors.end() && (*found)->schema->name == name ? *found : nullptr;
}

}  // namespace opmap::detail
