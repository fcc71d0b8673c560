#pragma once

// The lowest version of each builtin that has what a node uses. It makes a runtime that is too old refuse the file.

#include <algorithm>
#include <string_view>

#include "opmap/litert/builtins.hpp"
#include "opmap/lower/integer_nodes.hpp"

namespace opmap::litert {

inline int version_of_cast(const AnyNode& cast) {
  const DTypeSet both{cast.input(0).dtype(), cast.output().dtype()};
  if (both.contains(f16) || both.contains(f64)) return 5;
  if (both.contains(u16)) return 4;
  if (both.contains(i8)) return 3;
  return both.contains(u32) ? 2 : 1;
}

inline int version_of(const AnyNode& node) {
  using query::is_any;
  if (node.is<Cast>()) return version_of_cast(node);
  const DType dtype = node.input(0).dtype();
  const bool is_deep = lists::any_of(node.inputs(), [](Value x) { return x && x.rank() > 4; });
  const bool is_deep_broadcast = is_deep && node.input(1) && !same_shape(node.input(0), node.input(1));
  const auto has = [&](std::string_view attribute, std::int64_t usual) {
    const Attributes attributes = node.attributes();
    return std::get<std::int64_t>(*find_attribute(attributes, attribute)) != usual;
  };

  int version = 1;
  const auto needs = [&](int least, bool applies) { version = applies ? std::max(version, least) : version; };
  needs(6, node.is<Conv2d>() && has("groups", 1));
  needs(2, node.is<DepthwiseConv2d>() && (has("dilation_h", 1) || has("dilation_w", 1)));
  needs(3, node.is<TransposeConv>() && node.input(3));
  needs(4, node.is<TransposeConv>() && has("activation", 0));
  needs(5, node.is<FullyConnected>() && has("keep_num_dims", 0));
  needs(6, node.is<FullyConnected>() && !node.input(2));
  needs(3, is_any<ResizeBilinear, ResizeNearest>(node) && has("half_pixel_centers", 0));
  needs(3, node.is<ResizeNearest>() && has("align_corners", 0));
  needs(2, node.is<BroadcastTo>());

  needs(2, dtype == i8 && node.is<ops::DequantizeLinear>());
  needs(5, node.is<ops::DequantizeLinear>() && node.input(1).rank() > 0);
  needs(12, node.is<FullyConnected>() && node.made_by() == quantize_weights);
  needs(2, dtype == i8 && node.is<Gather>());
  if (query::runs_on_integers(node)) {
    needs(2, !is_any<Elu, ExpandDims, HardSwish, LeakyRelu, PRelu, Reshape, Tile, GatherNd>(node));
    needs(3, is_any<Conv2d, DepthwiseConv2d, BroadcastTo>(node));
    needs(4, is_any<FullyConnected>(node));
  }
  needs(3, dtype == f16 && node.is<Dequantize>());
  needs(5, dtype == i32 && node.is<Abs>());
  needs(4, dtype == i64 && is_any<Add, Sub>(node));
  needs(5, dtype == i64 && node.is<Mul>());
  needs(3, dtype == boolean && is_any<Gather, StridedSlice, Transpose>(node));
  needs(5, dtype == boolean && node.is<GatherNd>());

  needs(4, is_deep && is_any<Pad, PadWithValue, StridedSlice, Transpose>(node));
  needs(2, is_deep_broadcast && node.is<Div>());
  needs(3, is_deep_broadcast && is_any<Maximum, Minimum, Sub>(node));
  return version;
}

}  // namespace opmap::litert
