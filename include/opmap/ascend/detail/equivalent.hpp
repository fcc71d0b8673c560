#pragma once

#include <variant>

#include "opmap/ascend/detail/values.hpp"
#include "opmap/core/type.hpp"

namespace opmap::detail::cann {

struct Operand {
  Type type{};  ///< Unknown for an omitted input.
  Tensor constant{};
  std::string format = "ND";
  std::string group{};  ///< Its dynamic_input.
  std::string label{};
};

/// An op of Ascend's that computes what a node does.
struct Equivalent {
  std::string op{};
  std::vector<Operand> inputs{};
  std::vector<Operand> outputs{};
  Json attributes = Json::array();
  Strings notes{};

  void set(const std::string& name, std::string_view type, Json value) {
    attributes.push_back({{"name", name}, {"type", type}, {"value", std::move(value)}});
  }

  void set(const std::string& name, const AttributeValue& value) {
    // In the order of AttributeKind.
    constexpr std::array types{"int", "float", "string", "list_list_int", "list_int", "list_float", "list_string"};
    const auto kind = static_cast<std::size_t>(kind_of(value));
    const auto* matrix = std::get_if<Tensor>(&value);
    if (kind >= types.size() || (matrix != nullptr && (matrix->rank() != 2 || !is_signed_integer(matrix->dtype()))))
      throw_unsupported("the file has no type for its attribute ", quote(name));
    set(name, types[kind], matrix != nullptr ? rows_of(*matrix) : value_as_json(value));
  }

 private:
  static Json rows_of(const Tensor& matrix) {
    const Ints all = matrix.to_vector<std::int64_t>();
    const std::int64_t width = matrix.shape()[1];
    Json rows = Json::array();
    for (std::int64_t k = 0; k < matrix.shape()[0]; ++k)
      rows.push_back(Ints(all.begin() + (k * width), all.begin() + ((k + 1) * width)));
    return rows;
  }
};

}  // namespace opmap::detail::cann
