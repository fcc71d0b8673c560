#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "opmap/core/tensor.hpp"

namespace opmap {

/// An attribute that opmap only carries, such as a type: an ONNX AttributeProto without its name.
struct EncodedAttribute {
  std::string bytes;

  friend bool operator==(const EncodedAttribute&, const EncodedAttribute&) = default;
};

using AttributeValue = std::variant<std::int64_t, float, std::string, Tensor, Ints, Floats, Strings,
                                    std::vector<Tensor>, EncodedAttribute>;

/// Numbered as the alternatives of AttributeValue.
enum class AttributeKind : std::uint8_t { integer, real, string, tensor, integers, reals, strings, tensors, encoded };

inline AttributeKind kind_of(const AttributeValue& value) { return static_cast<AttributeKind>(value.index()); }

constexpr std::string_view to_string(AttributeKind kind) {
  constexpr std::array names{"int", "float", "string", "tensor", "ints", "floats", "strings", "tensors", "encoded"};
  return names[static_cast<std::size_t>(kind)];
}

struct Attribute {
  std::string name;
  AttributeValue value;

  /// Floats compare bit for bit, as tensors do.
  friend bool operator==(const Attribute& a, const Attribute& b) {
    if (a.name != b.name || a.value.index() != b.value.index()) return false;
    const auto same_bits = [](float x, float y) {
      return std::bit_cast<std::uint32_t>(x) == std::bit_cast<std::uint32_t>(y);
    };
    if (const auto* real = std::get_if<float>(&a.value)) return same_bits(*real, std::get<float>(b.value));
    if (const auto* reals = std::get_if<Floats>(&a.value)) {
      const auto& others = std::get<Floats>(b.value);
      return std::equal(reals->begin(), reals->end(), others.begin(), others.end(), same_bits);
    }
    return a.value == b.value;
  }
};

using Attributes = std::vector<Attribute>;

inline const AttributeValue* find_attribute(const Attributes& attributes, std::string_view name) {
  for (const Attribute& attribute : attributes) {
    if (attribute.name == name) return &attribute.value;
  }
  return nullptr;
}

namespace detail {

inline std::string show(const AttributeValue& value) {
  return std::visit(
      []<class T>(const T& held) -> std::string {
        if constexpr (std::is_same_v<T, EncodedAttribute>)
          return "...";
        else
          return printable(cat(held));
      },
      value);
}

}  // namespace detail
}  // namespace opmap
