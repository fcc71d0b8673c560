#pragma once

// The ops of ai.onnx.ml pass through as opaque nodes, but the dtypes and ranks of their results are known.

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/node.hpp"

namespace opmap::detail::ml {

inline constexpr std::string_view domain = "ai.onnx.ml";

struct Result {
  DType dtype = DType::unknown;
  std::optional<std::size_t> rank{};
};

/// Null unless the op has this attribute, of this type.
template <class T>
const T* attribute(const OpaqueOp& op, std::string_view name) {
  return std::get_if<T>(find_attribute(op.attributes, name));
}

inline bool lists_strings(const OpaqueOp& op, std::string_view name) {
  return attribute<Strings>(op, name) != nullptr && !attribute<Strings>(op, name)->empty();
}

/// Strings become integers, and integers strings.
inline DType counterpart_of(DType key) {
  if (key == DType::unknown) return key;
  return key == DType::string ? i64 : DType::string;
}

inline DType encoded_dtype(const OpaqueOp& op, DType key) {
  if (op.version < 2) return counterpart_of(key);
  if (const auto* values = attribute<Tensor>(op, "values_tensor")) return values->dtype();
  if (lists_strings(op, "values_strings")) return DType::string;
  if (attribute<Ints>(op, "values_int64s") != nullptr) return i64;
  return attribute<Floats>(op, "values_floats") != nullptr ? f32 : DType::unknown;
}

inline DType cast_map_dtype(const OpaqueOp& op) {
  const auto* to = attribute<std::string>(op, "cast_to");
  if (to == nullptr || *to == "TO_FLOAT") return f32;
  return *to == "TO_INT64" ? i64 : DType::string;
}

/// `x` is the first input. A ZipMap gives no tensor, and so it has no entry.
inline std::vector<Result> results_of(const OpaqueOp& op, const Type& x) {
  const std::string& name = op.name;
  const auto rank = x.shape ? std::optional(x.shape->size()) : std::nullopt;
  if (name.ends_with("Classifier"))
    return {{lists_strings(op, "classlabels_strings") ? DType::string : i64, 1}, {f32, 2}};
  if (name.ends_with("Regressor") || name == "FeatureVectorizer") return {{f32, 2}};
  if (name == "TreeEnsemble" || name == "DictVectorizer") return {{x.dtype, 2}};
  if (name == "CastMap") return {{cast_map_dtype(op), 2}};
  if (name == "Scaler" || name == "Normalizer") return {{f32, rank}};
  if (name == "Binarizer" || name == "Imputer") return {{x.dtype, rank}};
  if (name == "CategoryMapper") return {{counterpart_of(x.dtype), rank}};
  if (name == "LabelEncoder") return {{encoded_dtype(op, x.dtype), rank}};
  if (name == "OneHotEncoder") return {{f32, rank ? std::optional(*rank + 1) : rank}};
  // From a list ONNX Runtime extracts a matrix, and ONNX's inference a list.
  if (name == "ArrayFeatureExtractor") return {{x.dtype, rank == 1U ? std::nullopt : rank}};
  return {};
}

/// Fills in what the file does not declare of an opaque node's results. Returns whether that was anything.
inline bool type_results(Store& store, const AnyNode& node) {
  if (node.opaque()->domain != domain || !node.input(0)) return false;
  const std::vector<Result> results = results_of(*node.opaque(), node.input(0).type());
  bool has_learnt = false;
  for (std::size_t k = 0; k < results.size(); ++k) {
    if (!node.output(k)) continue;
    Type found(results[k].dtype);
    if (results[k].rank && !node.output(k).has_rank()) {
      found.shape.emplace(*results[k].rank);
      for (Dim& size : *found.shape) size = store.context().symbols.fresh();
    }
    has_learnt = refine(store.value(node.output(k).id()).type, found) || has_learnt;
  }
  return has_learnt;
}

}  // namespace opmap::detail::ml
