#pragma once

// A runtime rejects an IR version that is newer than its own. So a file gets that of its opset, and a higher one only
// for what an older reader would misread. Metadata that it does not know, it skips.

#include <algorithm>
#include <array>
#include <cstdint>
#include <variant>
#include <vector>

#include "opmap/ops/detail/file/functions.hpp"

namespace opmap::detail::file {

inline std::int64_t ir_version_for_opset(std::int64_t opset) {
  constexpr std::array first_opsets{9, 10, 11, 12, 15, 19, 21, 23, 24, 25, 28};  // of IR 4, 5...
  return 3 + (std::upper_bound(first_opsets.begin(), first_opsets.end(), opset) - first_opsets.begin());
}

inline std::int64_t ir_version_for(DType dtype) {
  constexpr std::array first_dtypes{DType::f8e4m3fn, DType::u4, DType::f4e2m1, DType::f8e8m0, DType::u2, DType::f6e2m3};
  const auto newer = std::upper_bound(first_dtypes.begin(), first_dtypes.end(), dtype) - first_dtypes.begin();
  if (newer > 0) return 8 + newer;
  return dtype == bf16 ? 4 : 3;
}

class IrVersion {
 public:
  explicit IrVersion(const FileModel& model)
      : needed(ir_version_for_opset(imported_version(model.opsets, "").value_or(1))) {
    add(model.graph);
    for (const FileFunction& function : model.functions) {
      require(with_functions);
      if (!function.attribute_defaults.empty()) require(with_attribute_defaults);
      if (!function.overload.empty()) require(with_overloads);
      for (const FileAttribute& attribute : function.attribute_defaults) add(attribute);
      for (const FileNode& node : function.nodes) add(node);
    }
  }

  std::int64_t needed;

 private:
  static constexpr std::int64_t with_constant_initializers = 4, with_functions = 8, with_optionals = 8,
                                with_attribute_defaults = 9, with_overloads = 10;

  void require(std::int64_t version) { needed = std::max(needed, version); }

  void add(const FileGraph& graph) {
    if (!graph.initializers.empty()) require(with_constant_initializers);
    for (const FileTensor& weight : graph.initializers) require(ir_version_for(weight.tensor.dtype()));
    for (const auto* infos : {&graph.inputs, &graph.outputs, &graph.value_infos}) {
      for (const FileValueInfo& info : *infos) {
        require(ir_version_for(info.type.dtype));
        if (info.type.kind == Type::Kind::optional_tensor || info.type.kind == Type::Kind::optional_sequence)
          require(with_optionals);
      }
    }
    for (const FileNode& node : graph.nodes) add(node);
  }

  void add(const FileNode& node) {
    if (!node.overload.empty()) require(with_overloads);
    for (const FileAttribute& attribute : node.attributes) add(attribute);
  }

  void add(const FileAttribute& attribute) {
    for (const FileGraph& graph : attribute.graphs) add(graph);
    if (const auto* tensor = std::get_if<Tensor>(&attribute.value)) require(ir_version_for(tensor->dtype()));
    if (const auto* tensors = std::get_if<std::vector<Tensor>>(&attribute.value)) {
      for (const Tensor& tensor : *tensors) require(ir_version_for(tensor.dtype()));
    }
  }
};

}  // namespace opmap::detail::file
