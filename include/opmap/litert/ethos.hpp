#pragma once

// What Arm's compiler, Vela, demands of the builtins that it puts on an Ethos-U, beyond what a profile's own keys can
// say.

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "opmap/litert/builtins.hpp"
#include "opmap/rewrite/queries.hpp"

namespace opmap::litert::ethos {

/// Strides above 3 take no padding, dilation or groups.
inline bool has_plain_strides(const AnyNode& node) {
  const Attributes attributes = node.attributes();
  const auto number = [&](std::string_view name) {
    const AttributeValue* value = find_attribute(attributes, name);
    return value != nullptr ? std::get<std::int64_t>(*value) : 1;
  };
  const bool is_plain = number("padding") == static_cast<int>(Padding::valid) && number("dilation_h") == 1 &&
                        number("dilation_w") == 1 && number("groups") == 1;
  return is_plain || (number("stride_h") <= 3 && number("stride_w") <= 3);
}

inline bool has_small_padded_window(const AnyNode& node) {
  const auto pool = node.as<AveragePool2d>();
  return !pool || (*pool)->padding == Padding::valid || std::max((*pool)->filter_h, (*pool)->filter_w) <= 8;
}

/// Of one sample, over axes of less than 4096; and over the channels only if height, width or channels are 1.
inline bool is_plain_mean(const AnyNode& node) {
  const Value x = node.input(0);
  const std::optional<Ints> sizes = static_sizes(x.shape());
  if (!sizes || !node.input(1).is_constant()) return false;
  if (x.rank() > 3 && std::count(sizes->begin(), sizes->end() - 3, 1) != x.rank() - 3) return false;
  const Ints axes = query::constant_axes(node.input(1), x.rank());
  const bool is_thin = x.rank() < 3 || std::ranges::count(sizes->end() - 3, sizes->end(), 1) > 0;
  const auto is_short = [&](std::int64_t axis) { return lists::nth(*sizes, axis) < 4096; };
  const bool is_small = query::static_extent(x, axes) <= 1 << 24;
  return is_small && lists::all_of(axes, is_short) && (is_thin || !lists::is_in(axes, x.rank() - 1));
}

/// Of one sample, by one power of two on both axes, up to `Most`. Bilinear from pixels' centres goes up to
/// `MostCentred`.
template <int Most, int MostCentred>
bool doubles(const AnyNode& node) {
  const auto from = static_sizes(node.input(0).shape()), to = static_sizes(node.output().shape());
  if (!from || !to || from->front() != 1) return false;
  if ((*from)[1] == 1 && (*from)[2] == 1) return true;
  const auto bilinear = node.as<ResizeBilinear>();
  const std::int64_t ends = (bilinear ? (*bilinear)->align_corners : Node<ResizeNearest>(node)->align_corners) ? 1 : 0;
  for (std::int64_t factor = 2; factor <= (bilinear && (*bilinear)->half_pixel_centers ? MostCentred : Most);
       factor *= 2) {
    if ((*to)[1] - ends == factor * ((*from)[1] - ends) && (*to)[2] - ends == factor * ((*from)[2] - ends)) return true;
  }
  return false;
}

/// Its strides are 1 but along the height and the width, where they are positive.
inline bool slices_a_volume(const AnyNode& node) {
  if (!lists::all_of(std::array{1U, 2U, 3U}, [&](std::size_t k) { return node.input(k).is_constant(); })) return false;
  const Ints strides = query::constant_ints(node.input(3));
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    const bool is_spatial = axis + 2 == strides.size() || axis + 3 == strides.size();
    if (is_spatial ? strides[axis] < 1 : strides[axis] != 1) return false;
  }
  return true;
}

inline bool leaves_no_gaps(const AnyNode& node) {
  const Node<TransposeConv> layer(node);
  return query::static_size(node.input(1), 1) >= layer->stride_h &&
         query::static_size(node.input(1), 2) >= layer->stride_w;
}

inline bool has_even_strides(const AnyNode& node) {
  const Node<TransposeConv> layer(node);
  return layer->stride_h == layer->stride_w && layer->stride_h <= 2;
}

/// The largest number of most things that Vela counts.
inline constexpr std::int64_t most = 1 << 16;

/// Vela bounds the sum of a channel's weights by 127 times this many.
inline bool has_shallow_sums(const AnyNode& node) {
  const Value w = node.input(1);
  if (node.is<BatchMatMul>()) return query::static_size(w, -1) <= most && query::static_size(w, -2) <= most;
  const std::int64_t channels = query::static_size(w, node.is<DepthwiseConv2d>() ? 3 : 0);
  const std::int64_t depth = *query::static_extent(w, query::axis_range(0, w.rank())) / channels;
  return depth <= most && (w.is_constant() || channels <= most);
}

inline bool has_few_rows(const AnyNode& softmax) {
  const std::int64_t rank = softmax.input(0).rank();
  const Ints height_and_width = query::axis_range(std::max<std::int64_t>(rank - 3, 0), rank - 1);
  return query::static_extent(softmax.input(0), height_and_width).value_or(most) < most;
}

/// With more than three axes that count, the product of all but the two shortest is bounded too.
inline bool is_small_transpose(const AnyNode& node) {
  std::optional<Ints> sizes = static_sizes(node.input(0).shape());
  if (!sizes) return false;
  std::erase(*sizes, 1);
  std::ranges::sort(*sizes);
  if (sizes->size() <= 3) return sizes->empty() || sizes->back() <= most;
  return std::cmp_less_equal(element_count(std::span(*sizes).subspan(2)), most);
}

inline bool is_along_last_axis(const AnyNode& node) {
  const std::int64_t rank = node.input(0).rank();
  return node.input(1).is_constant() && query::constant_axes(node.input(1), rank) == Ints{rank - 1};
}

// Vela has no root and no quotient of floats, but FuseRsqrt makes a product of x / sqrt(v + epsilon).
inline bool divides_by_a_root(const AnyNode& div) { return query::comes_from<ops::Sqrt, Sqrt>(div.input(1)); }
inline bool is_root_of_a_sum(const AnyNode& root) { return query::comes_from<ops::Add, Add>(root.input(0)); }

/// What the profiles of Ethos-U name in `requires`. Pass it as `ProfileOptions::predicates`.
inline std::map<std::string, bool (*)(const AnyNode&)> predicates() {
  return {{"ethos_strides", &has_plain_strides},
          {"ethos_window", &has_small_padded_window},
          {"ethos_sums", &has_shallow_sums},
          {"ethos_softmax", &has_few_rows},
          {"ethos_u55_transpose", &is_small_transpose},
          {"ethos_last_axis", &is_along_last_axis},
          {"ethos_quotient", &divides_by_a_root},
          {"ethos_root", &is_root_of_a_sum},
          {"ethos_mean", &is_plain_mean},
          {"ethos_u55_resize", &doubles<8, 2>},
          {"ethos_u85_resize", &doubles<1024, 1024>},
          {"ethos_slice", &slices_a_volume},
          {"ethos_transpose_conv", &leaves_no_gaps},
          {"ethos_u55_transpose_conv", &has_even_strides}};
}

}  // namespace opmap::litert::ethos
