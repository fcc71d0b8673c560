#pragma once

#include <cstdint>

#include "opmap/core/attribute.hpp"
#include "opmap/core/schema.hpp"

namespace opmap::detail {

enum class Presence : std::uint8_t { optional, required, defaulted };

struct VersionAttribute {
  const char* name = "";
  AttributeKind kind = AttributeKind::integer;
  Presence presence = Presence::optional;
  double number = 0;      ///< The default, if it is a number.
  const char* text = "";  ///< The default, if it is a string, or a list with spaces between its elements.
};

/// One version of a standard op. Subgraphs are left out: no op has changed them.
struct OpVersion {
  /// Rows of a table of ports or attributes.
  struct Run {
    std::uint16_t first = 0;
    std::uint16_t count = 0;
  };

  const char* name = "";
  std::uint16_t op_index = 0;
  int since = 0;
  std::uint8_t fewest_inputs = 0;  ///< Gaps included.
  Run inputs{};
  Run outputs{};
  Run attributes{};
  bool deprecated = false;
};

}  // namespace opmap::detail
