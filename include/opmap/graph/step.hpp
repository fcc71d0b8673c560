#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace opmap {

/// What a rewrite was for.
enum class Step : std::uint8_t { source, inlined, simplified, fused, mapped, decomposed, retyped, quantized, laid_out };

constexpr std::string_view to_string(Step step) {
  constexpr std::array names{"direct",     "inlined", "simplified", "fused",   "mapped",
                             "decomposed", "retyped", "quantized",  "laid out"};
  return names[static_cast<std::size_t>(step)];
}

}  // namespace opmap
