#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/dim.hpp"
#include "opmap/core/dtype.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/core/tensor.hpp"

namespace opmap {

using Shape = std::vector<Dim>;

namespace detail {
inline bool is_static(const Shape& shape) {
  return lists::all_of(shape, [](const Dim& dim) { return dim.is_constant(); });
}
}  // namespace detail

/// The sizes, if all are constants.
inline std::optional<Ints> static_sizes(const Shape& shape) {
  if (!detail::is_static(shape)) return std::nullopt;
  Ints sizes(shape.size());
  for (std::size_t k = 0; k < sizes.size(); ++k) sizes[k] = *shape[k].constant();
  return sizes;
}

/// Tensors up to this many elements carry symbolic contents.
inline constexpr std::size_t max_contents = 64;

/// What is known of a value before the model runs. For a sequence or an optional, of the tensors in it.
struct Type {
  enum class Kind : std::uint8_t { unknown, tensor, sequence, optional_tensor, optional_sequence, other };

  Kind kind = Kind::unknown;
  DType dtype = DType::unknown;
  std::optional<Shape> shape;                ///< Absent where even the rank is unknown.
  std::optional<std::vector<Dim>> contents;  ///< The elements of a small integer or bool tensor, in row-major order.

  Type() = default;
  [[gnu::noinline]] Type(const Type&) = default;
  [[gnu::noinline]] Type(Type&&) noexcept = default;
  [[gnu::noinline]] Type& operator=(const Type&) = default;
  [[gnu::noinline]] Type& operator=(Type&&) noexcept = default;
  [[gnu::noinline]] ~Type() = default;

  explicit Type(DType element) : kind(Kind::tensor), dtype(element) {}
  [[gnu::noinline]] Type(DType element, Shape dims) : kind(Kind::tensor), dtype(element), shape(std::move(dims)) {}
  [[gnu::noinline]] explicit Type(const Tensor& tensor)
      : Type(tensor.dtype(), Shape(tensor.shape().begin(), tensor.shape().end())) {}

  friend bool operator==(const Type&, const Type&) = default;
};

inline std::string to_string(const Type& type) {
  std::string tensor = detail::cat(type.dtype, type.shape ? detail::cat(*type.shape) : "[...]");
  switch (type.kind) {
    case Type::Kind::tensor: return tensor;
    case Type::Kind::sequence: return "sequence<" + tensor + ">";
    case Type::Kind::optional_tensor: return "optional<" + tensor + ">";
    case Type::Kind::optional_sequence: return "optional<sequence<" + tensor + ">>";
    case Type::Kind::other: return "non-tensor";
    default: return "?";
  }
}

namespace detail {

inline std::optional<std::vector<Dim>> contents_of(const Tensor& tensor) {
  const bool fits = (is_integer(tensor.dtype()) && tensor.dtype() != u64) || tensor.dtype() == boolean;
  if (!fits || tensor.size() > max_contents) return std::nullopt;
  std::vector<Dim> elements(tensor.size());
  for (std::size_t k = 0; k < elements.size(); ++k) elements[k] = tensor.at<std::int64_t>(k);
  return elements;
}

inline bool has_known_contents(const Type& type) {
  return type.contents && type.shape && is_static(*type.contents) && is_static(*type.shape);
}

/// The value, if all of its elements are known.
inline Tensor known_contents(const Type& type) {
  if (!has_known_contents(type)) return {};
  return Tensor::of(type.dtype, *static_sizes(*type.shape), *static_sizes(*type.contents));
}

/// No value has both types.
inline bool provably_differ(const Type& a, const Type& b) {
  if (a.kind != Type::Kind::unknown && b.kind != Type::Kind::unknown && a.kind != b.kind) return true;
  if (a.dtype != DType::unknown && b.dtype != DType::unknown && a.dtype != b.dtype) return true;
  if (!a.shape || !b.shape) return false;
  if (a.shape->size() != b.shape->size()) return true;
  for (std::size_t k = 0; k < a.shape->size(); ++k) {
    if (provably_differ((*a.shape)[k], (*b.shape)[k])) return true;
  }
  return false;
}

/// A constant says more than an expression in named symbols, and that more than one in unnamed symbols.
inline int vagueness(const Dim& dim) { return dim.is_constant() ? 0 : newest_unnamed(dim) == 0 ? 1 : 2; }

inline bool refine(std::optional<std::vector<Dim>>& known, const std::optional<std::vector<Dim>>& also) {
  if (!also || (known && known->size() != also->size())) return false;
  if (!known) {
    known = also;
    return true;
  }
  bool changed = false;
  for (std::size_t k = 0; k < known->size(); ++k) {
    if (vagueness((*also)[k]) < vagueness((*known)[k])) {
      (*known)[k] = (*also)[k];
      changed = true;
    }
  }
  return changed;
}

/// Adds what a second description of the same value says better. Only a gain counts as a change, so repeating ends.
inline bool refine(Type& known, const Type& also) {
  const auto before = std::pair(known.kind, known.dtype);
  if (known.kind == Type::Kind::unknown) known.kind = also.kind;
  if (known.dtype == DType::unknown) known.dtype = also.dtype;
  const bool shape_changed = refine(known.shape, also.shape);
  const bool contents_changed = refine(known.contents, also.contents);
  return shape_changed || contents_changed || before != std::pair(known.kind, known.dtype);
}

}  // namespace detail
}  // namespace opmap
