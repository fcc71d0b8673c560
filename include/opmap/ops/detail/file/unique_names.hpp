#pragma once

#include <cstddef>
#include <string>
#include <unordered_map>

#include "opmap/core/text.hpp"

namespace opmap::detail::file {

class UniqueNames {
 public:
  /// `wanted` if that is still free, or else the first free one of `wanted_1`, `wanted_2`...
  std::string take(const std::string& wanted) {
    const auto [entry, is_free] = last_suffix_.try_emplace(wanted, 0);
    if (is_free) return wanted;
    std::size_t& suffix = entry->second;
    while (true) {
      std::string name = cat(wanted, '_', ++suffix);
      if (last_suffix_.emplace(name, 0).second) return name;
    }
  }

 private:
  std::unordered_map<std::string, std::size_t> last_suffix_;
};

}  // namespace opmap::detail::file
