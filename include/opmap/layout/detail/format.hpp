#pragma once

// A format is a layout for one rank and dtype. It can be written as a tag.

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/core/layout.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/type.hpp"
#include "opmap/rewrite/queries.hpp"

namespace opmap::detail::layouts {

constexpr bool is_permutation(const Layout& layout) { return layout.blocks.empty() && layout.merged < 2; }

constexpr bool fits_rank(const Layout& layout, std::size_t rank) {
  return rank == layout.axes.size() || (layout.batched && layout.merged < 2 && rank > layout.axes.size());
}

inline void check_layout(const Layout& layout) {
  const auto uses_of = [&](std::size_t axis) { return count_of(layout.axes, axis); };
  bool is_sound = layout.merged <= layout.axes.size();
  for (std::size_t axis = 0; axis < layout.axes.size(); ++axis) is_sound = is_sound && uses_of(axis) == 1;
  for (const auto& [axis, lanes] : layout.blocks)
    is_sound = is_sound && uses_of(axis) == 1 && std::min({lanes.of_8_bits, lanes.of_16_bits, lanes.of_wider}) > 0;
  if (!is_sound || (layout.blocks.size() == 2 && layout.blocks[0].axis == layout.blocks[1].axis))
    throw_invalid("a layout names each axis once, and cuts it at most once, into blocks that are not empty");
}

struct Format {
  struct Cut {
    std::int64_t axis;
    std::int64_t lanes;

    friend bool operator==(const Cut&, const Cut&) = default;
  };

  Ints order;
  std::vector<Cut> cuts;
  std::int64_t merged = 0;  ///< 0, or at least 2.

  Format(const Layout& layout, std::size_t logical_rank, DType dtype) : merged(layout.merged < 2 ? 0 : layout.merged) {
    check_layout(layout);
    if (!fits_rank(layout, logical_rank))
      throw_unsupported("the layout needs rank ", layout.axes.size(), ", but the tensor has rank ", logical_rank);
    const auto batch = static_cast<std::int64_t>(logical_rank - layout.axes.size());
    for (std::int64_t axis = 0; axis < batch; ++axis) order.push_back(axis);
    for (const std::uint8_t axis : layout.axes) order.push_back(batch + axis);
    for (const auto& [axis, lanes] : layout.blocks) {
      const std::size_t bits = bit_width(dtype);
      if (bits == 0) throw_unsupported("a blocked layout cannot hold ", dtype);
      cuts.push_back({batch + axis, bits <= 8 ? lanes.of_8_bits : bits <= 16 ? lanes.of_16_bits : lanes.of_wider});
    }
  }

  friend bool operator==(const Format&, const Format&) = default;

  [[nodiscard]] std::int64_t rank() const { return std::ssize(order); }
  [[nodiscard]] bool only_permutes() const { return cuts.empty() && merged == 0; }

  /// Where an axis stands, before any are merged.
  [[nodiscard]] std::int64_t position(std::int64_t axis) const {
    return std::find(order.begin(), order.end(), axis) - order.begin();
  }

  /// 0 for an axis that is not cut into blocks.
  [[nodiscard]] std::int64_t lanes(std::int64_t axis) const {
    for (const Cut& cut : cuts) {
      if (cut.axis == axis) return cut.lanes;
    }
    return 0;
  }

  /// Whether the stored shape does not tell the size of the axis.
  [[nodiscard]] bool hides(std::int64_t axis) const { return lanes(axis) > 0 || position(axis) < merged; }

  /// The sizes that it hides, which must be static, and -1 for the others.
  [[nodiscard]] Ints hidden_sizes(const Shape& logical) const {
    if (std::ssize(logical) != rank()) throw_invalid("the shape ", logical, " does not have rank ", rank());
    Ints sizes(order.size(), -1);
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
      if (!hides(std::int64_t(axis))) continue;
      sizes[axis] = logical[axis].constant().value_or(0);
      if (sizes[axis] < 1) throw_unsupported("the layout needs a static size above 0 at axis ", axis, " of ", logical);
    }
    return sizes;
  }

  [[nodiscard]] bool has_padding(const Ints& sizes) const {
    const auto is_ragged = [&](const Cut& cut) { return sizes[static_cast<std::size_t>(cut.axis)] % cut.lanes != 0; };
    return any_of(cuts, is_ragged);
  }

  /// For an axis that is cut, the number of its blocks.
  [[nodiscard]] Dim extent(std::int64_t axis, const Dim& size) const {
    return lanes(axis) > 0 ? floor_div(size + (lanes(axis) - 1), lanes(axis)) : size;
  }

  [[nodiscard]] Shape stored_shape(const Shape& logical) const {
    Shape stored;
    for (const std::int64_t axis : order) {
      const Dim size = extent(axis, logical[static_cast<std::size_t>(axis)]);
      if (!stored.empty() && position(axis) < merged)
        stored[0] = stored[0] * size;
      else
        stored.push_back(size);
    }
    for (const Cut& cut : cuts) stored.emplace_back(cut.lanes);
    return stored;
  }

  /// `sizes` are those that it hides. Throws if they do not fit `stored`.
  [[nodiscard]] Shape logical_shape(const Shape& stored, const Ints& sizes) const {
    Shape logical(sizes.begin(), sizes.end());
    const std::int64_t lost = std::max<std::int64_t>(merged - 1, 0);
    bool fits = hidden_sizes(logical) == sizes && std::ssize(stored) == rank() - lost + std::ssize(cuts);
    for (std::int64_t axis = 0; fits && axis < rank(); ++axis) {
      if (!hides(axis)) logical[std::size_t(axis)] = stored[std::size_t(position(axis) - lost)];
    }
    if (!fits || provably_differ(Type(f32, stored_shape(logical)), Type(f32, stored)))
      throw_invalid("the sizes ", sizes, " are not those of ", stored, " in this layout");
    return logical;
  }
};

/// The axes in their stored order, from `a`. A capital is cut into blocks, whose lanes follow; those in brackets are
/// merged. So NHWC is "acdb", NC1HWC0 "aBcd16b", and FRACTAL_Z "(Bcd)A16a16b".
inline std::string to_string(const Format& format) {
  std::string tag = format.merged > 0 ? "(" : "";
  for (const std::int64_t axis : format.order) {
    tag += static_cast<char>((format.lanes(axis) > 0 ? 'A' : 'a') + axis);
    if (format.position(axis) + 1 == format.merged) tag += ')';
  }
  for (const Format::Cut& cut : format.cuts) tag += cat(cut.lanes, static_cast<char>('a' + cut.axis));
  return tag;
}

inline Layout parse_tag(std::string_view tag) {
  Layout layout;
  int lanes = 0;
  for (const char letter : tag) {
    const auto axis = static_cast<std::uint8_t>((letter | ' ') - 'a');
    const auto width = static_cast<std::uint8_t>(lanes);
    if (letter >= '0' && letter <= '9')
      lanes = std::min((10 * lanes) + (letter - '0'), 256);
    else if (letter == ')')
      layout.merged = static_cast<std::uint8_t>(layout.axes.size());
    else if (axis < 7 && lanes == 0 && layout.axes.size() < 7)
      layout.axes.push_back(axis);
    else if (axis < 7 && std::exchange(lanes, 0) > 0 && layout.blocks.size() < 2)
      layout.blocks.push_back({axis, {width, width, width}});
  }
  if (layout.is_plain() || to_string(Format(layout, layout.axes.size(), f32)) != tag)
    throw_invalid(quote(tag), " is no layout tag, such as 'acdb' or 'aBcd16b'");
  return layout;
}

inline Format parse_format(std::string_view tag) {
  const Layout layout = parse_tag(tag);
  return {layout, layout.axes.size(), f32};
}

}  // namespace opmap::detail::layouts
