#pragma once

// An entry of the files of CANN, Ascend's toolkit: an msopgen prototype, or one instance of an op for ATC.

#include "opmap/core/attribute.hpp"
#include "opmap/core/schema.hpp"

namespace opmap::detail::cann {

/// How a tensor is stored in one signature of its op. An omitted input has no dtype.
struct Storage {
  DType dtype = DType::unknown;
  std::string format{};
};

struct TensorEntry {
  std::string name{};
  Port::Arity arity = Port::Arity::required;  ///< In an instance, variadic tensors of one name are a group.
  std::vector<Storage> signatures{};          ///< An instance has one.

  // The rest is only in an instance.
  Ints shape{};                ///< -1 is a dynamic size.
  std::vector<Ints> ranges{};  ///< None, or [min, max] for each dynamic size.
  std::string origin_format{};
  Ints origin_shape{};
  Tensor constant{};

  [[nodiscard]] DType dtype() const { return signatures[0].dtype; }
  [[nodiscard]] const std::string& format() const { return signatures[0].format; }
};

using TensorEntries = std::vector<TensorEntry>;

struct AttributeEntry {
  std::string name{};
  std::string type{};  ///< As a description names it.
  bool is_required = false;
  std::optional<AttributeValue> value{};  ///< In a prototype, the default.
};

struct OpEntry {
  std::string op{};
  std::string name{};
  bool is_instance = false;
  TensorEntries inputs{};
  TensorEntries outputs{};
  std::vector<AttributeEntry> attributes{};

  [[nodiscard]] std::size_t signature_count() const { return outputs[0].signatures.size(); }
};

}  // namespace opmap::detail::cann
