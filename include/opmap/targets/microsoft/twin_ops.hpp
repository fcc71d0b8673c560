#pragma once

// The ops that com.microsoft had before ONNX did, or at more dtypes. Include opmap/targets/microsoft.hpp to use them.

#include <optional>
#include <string>

#include "opmap/targets/microsoft/fused_ops.hpp"

namespace opmap::microsoft {

/// As in opset 16.
struct GridSample {
  std::optional<std::int64_t> align_corners{};
  std::optional<std::string> mode{};
  std::optional<std::string> padding_mode{};
  static constexpr Schema schema{.domain = domain, .name = "GridSample", .inputs = {"X", "Grid"}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) {
    visit("align_corners", &GridSample::align_corners);
    visit("mode", &GridSample::mode);
    visit("padding_mode", &GridSample::padding_mode);
  }
};

/// As in opset 14.
struct Trilu {
  std::optional<std::int64_t> upper{};
  static constexpr Schema schema{.domain = domain, .name = "Trilu", .inputs = {"X", optional("k")}, .outputs = {"Y"}};
  static constexpr void attributes(auto visit) { visit("upper", &Trilu::upper); }
};

/// As in opset 11, where delta is 1 by default.
struct Range {
  static constexpr Schema schema{
      .domain = domain, .name = "Range", .inputs = {"start", "limit", optional("delta")}, .outputs = {"Y"}};
};

/// As in opset 11, with indices of i32 too.
struct GatherND {
  static constexpr Schema schema{
      .domain = domain, .name = "GatherND", .inputs = {"data", "indices"}, .outputs = {"output"}};
};

/// As in opset 11, where pads may be a matrix of one row.
struct Pad {
  std::optional<std::string> mode{};
  static constexpr Schema schema{
      .domain = domain, .name = "Pad", .inputs = {"data", "pads", optional("value")}, .outputs = {"output"}};
  static constexpr void attributes(auto visit) { visit("mode", &Pad::mode); }
};

/// Unsqueeze of one axis
struct ExpandDims {
  static constexpr Schema schema{.domain = domain, .name = "ExpandDims", .inputs = {"X", "axis"}, .outputs = {"Y"}};
};

/// The distinct elements of a list as they first occur, the place of each element among them, and their counts
struct Unique {
  static constexpr Schema schema{
      .domain = domain, .name = "Unique", .inputs = {"x"}, .outputs = {"y", "idx", "counts"}};
};

/// As in opset 21, without blocks.
struct QuantizeLinear {
  std::optional<std::int64_t> axis{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "QuantizeLinear",
                                 .inputs = {"x", "y_scale", optional("y_zero_point")},
                                 .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("axis", &QuantizeLinear::axis); }
};

/// As in opset 21, without blocks.
struct DequantizeLinear {
  std::optional<std::int64_t> axis{};
  static constexpr Schema schema{.domain = domain,
                                 .name = "DequantizeLinear",
                                 .inputs = {"x", "x_scale", optional("x_zero_point")},
                                 .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("axis", &DequantizeLinear::axis); }
};

}  // namespace opmap::microsoft
