#pragma once

// The lowest version of each builtin that has what a node uses. It makes a runtime that is too old refuse the file.

#include "opmap/litert/builtins.hpp"

namespace opmap::litert {

inline int version_of(const AnyNode& node) {
  const Value x = node.input(0);
  const bool is_wide = x.dtype() == i64;
  const bool is_deep = x.has_rank() && x.rank() > 4;
  if (const auto conv = node.as<Conv2d>()) return (*conv)->groups > 1 ? 6 : 1;
  if (const auto conv = node.as<DepthwiseConv2d>()) return (*conv)->dilation_h * (*conv)->dilation_w > 1 ? 2 : 1;
  if (const auto layer = node.as<FullyConnected>()) {
    if (!node.input(2)) return 6;
    return (*layer)->keep_num_dims ? 5 : 1;
  }
  if (node.is<Add>() && is_wide) return 4;
  if (node.is<Mul>() && is_wide) return 5;
  if (query::is_any<Transpose, Pad, PadWithValue>(node) && is_deep) return 4;
  if (node.is<Transpose>() && x.dtype() == boolean) return 3;
  return node.is<BroadcastTo>() ? 2 : 1;
}

}  // namespace opmap::litert
