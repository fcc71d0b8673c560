#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "opmap/onnx/detail/tensor_reader.hpp"

namespace opmap::detail::wire {

/// Reads one AttributeProto, but for its subgraphs.
class AttributeReader {
 public:
  explicit AttributeReader(std::string_view message) : message_(message) {
    for (Decoder field(message); field.next();) {
      if (field.number == attribute_field::name) name_ = field.bytes();
      if (field.number == attribute_field::ref_attr_name) reference_ = field.bytes();
      if (field.number == attribute_field::type) type_ = static_cast<std::uint64_t>(field.integer());
      if (attribute_type_of_field(field.number) != 0) values_.push_back(field);
    }
  }

  /// The messages of any subgraphs go to `graphs`.
  FileAttribute read(TensorReader& tensors, bool of_constant, std::vector<std::string_view>& graphs) {
    try {
      return reference_.empty() ? read_value(tensors, of_constant, graphs) : read_reference();
    } catch (const Error& error) {
      throw error.within("attribute " + quote(name_));
    }
  }

 private:
  [[nodiscard]] FileAttribute read_reference() const {
    EncodedAttribute declared;
    for (Decoder field(message_); field.next();) {
      if (field.number == attribute_field::type) declared.bytes = field.whole;
    }
    return {.name = std::string(name_),
            .form = FileAttribute::Form::reference,
            .value = std::move(declared),
            .reference = std::string(reference_)};
  }

  FileAttribute read_value(TensorReader& tensors, bool of_constant, std::vector<std::string_view>& graphs) {
    FileAttribute attribute{.name = std::string(name_)};
    const Number holder = settle_type();
    switch (holder) {
      case attribute_field::i: attribute.value = values_.empty() ? std::int64_t{0} : values_.back().integer(); break;
      case attribute_field::f: attribute.value = values_.empty() ? 0.0F : numbers<Floats>().back(); break;
      case attribute_field::s: attribute.value = std::string(values_.empty() ? "" : values_.back().bytes()); break;
      case attribute_field::t: attribute.value = tensors.dense(only_message()).tensor; break;
      case attribute_field::ints: attribute.value = numbers<Ints>(); break;
      case attribute_field::floats: attribute.value = numbers<Floats>(); break;
      case attribute_field::strings: {
        auto& list = attribute.value.emplace<Strings>();
        for (const Field& field : values_) list.emplace_back(field.bytes());
        break;
      }
      case attribute_field::tensors: {
        auto& list = attribute.value.emplace<std::vector<Tensor>>();
        for (const Field& field : values_) list.push_back(tensors.dense(field.bytes()).tensor);
        break;
      }
      case attribute_field::g:
        attribute.form = FileAttribute::Form::graph;
        graphs.push_back(only_message());
        break;
      case attribute_field::graphs:
        attribute.form = FileAttribute::Form::graphs;
        for (const Field& field : values_) graphs.push_back(field.bytes());
        break;
      default:
        if (holder == attribute_field::sparse_tensor && of_constant && name_ == "sparse_value") {
          return {.name = "value", .value = tensors.sparse(only_message()).tensor};
        }
        attribute.value = encoded();
    }
    return attribute;
  }

  /// The field that holds the value, or 0 for a type from a later ONNX. Early files leave the type out.
  Number settle_type() {
    if (type_ >= field_of_attribute_type.size()) return 0;
    if (type_ == 0) {
      if (values_.empty()) throw_invalid("it has neither a type nor a value");
      const auto telling = std::find_if_not(values_.begin(), values_.end(), is_blank);
      type_ = attribute_type_of_field((telling == values_.end() ? values_.front() : *telling).number);
    }
    const Number holder = field_of_attribute_type[type_];
    std::erase_if(values_, [&](const Field& field) { return field.number != holder && is_blank(field); });
    for (const Field& field : values_) {
      if (field.number != holder) throw_invalid("it holds a value of another type than its own");
      if (holder == attribute_field::f) static_cast<void>(field.payload_of(WireType::fixed32));
    }
    return holder;
  }

  /// Some writers spell out the zeros and empty strings of the fields that they do not use.
  static bool is_blank(const Field& field) {
    if (field.type == WireType::bytes) return field.payload.empty();
    return field.number <= attribute_field::i && field.payload.find_first_not_of('\0') == std::string_view::npos;
  }

  template <class List>
  [[nodiscard]] List numbers() const {
    List list;
    for (const Field& field : values_) field.append_to(list);
    return list;
  }

  [[nodiscard]] std::string_view only_message() const {
    if (values_.size() != 1) throw_invalid("it needs one value, but has ", values_.size());
    return values_[0].bytes();
  }

  [[nodiscard]] EncodedAttribute encoded() const {
    EncodedAttribute carried;
    for (Decoder field(message_); field.next();) {
      if (field.number == attribute_field::sparse_tensor || field.number == attribute_field::sparse_tensors) {
        require_inline(field.bytes());
      }
      if (field.number != attribute_field::name && field.number != attribute_field::type) carried.bytes += field.whole;
    }
    append_varint(carried.bytes, attribute_field::type << 3U);
    append_varint(carried.bytes, type_);
    return carried;
  }

  /// A location that is only carried would point nowhere from the saved file.
  static void require_inline(std::string_view sparse) {
    for (Decoder part(sparse); part.next();) {
      const bool is_tensor = part.number == sparse_field::values || part.number == sparse_field::indices;
      if (is_tensor && TensorFields(part.bytes()).is_external) {
        throw_unsupported("a sparse attribute with external data is supported only on Constant");
      }
    }
  }

  std::string_view message_;
  std::string_view name_;
  std::string_view reference_;
  std::uint64_t type_ = 0;
  std::vector<Field> values_;
};

}  // namespace opmap::detail::wire
