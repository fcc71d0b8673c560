#pragma once

#include <array>
#include <string_view>
#include <utility>

#include "opmap/describe/detail/words.hpp"
#include "opmap/layout/detail/format.hpp"

namespace opmap::detail {

/// A name in any case, such as "NHWC", or a tag, such as "aBcd8b".
inline Layout parse_layout(std::string_view text) {
  constexpr std::array<std::pair<std::string_view, Layout>, 9> named{{{"nhwc", layout::nhwc},
                                                                      {"nwc", layout::nwc},
                                                                      {"ndhwc", layout::ndhwc},
                                                                      {"nc1hwc0", layout::nc1hwc0()},
                                                                      {"ohwi", layout::ohwi},
                                                                      {"hwio", layout::hwio},
                                                                      {"hwcn", layout::hwio},
                                                                      {"fractal_z", layout::fractal_z()},
                                                                      {"fractal_nz", layout::fractal_nz()}}};
  Strings names;
  for (const auto& [name, layout] : named) {
    if (name.size() == text.size() && edit_distance(name, text) == 0) return layout;
    names.emplace_back(name);
  }
  if (text.find_first_not_of("abcdefgABCDEFG0123456789()") != std::string_view::npos)
    throw_invalid(no_such_word("layout", text, names), ", or a tag such as aBcd8b");
  return layouts::parse_tag(text);
}

}  // namespace opmap::detail
