#pragma once

// A TensorProto's elements in float_data, int32_data and their like, rather than in raw_data.

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

#include "opmap/onnx/detail/decoder.hpp"

namespace opmap::detail::wire {

struct TypedField {
  Number number;
  WireType element;
  std::string_view name;
};

constexpr TypedField typed_field_of(DType dtype) {
  switch (dtype) {
    case DType::f32:
    case DType::c64: return {tensor_field::float_data, WireType::fixed32, "float_data"};
    case DType::f64:
    case DType::c128: return {tensor_field::double_data, WireType::fixed64, "double_data"};
    case DType::i64: return {tensor_field::int64_data, WireType::varint, "int64_data"};
    case DType::u32:
    case DType::u64: return {tensor_field::uint64_data, WireType::varint, "uint64_data"};
    case DType::string: return {tensor_field::string_data, WireType::bytes, "string_data"};
    default: return {tensor_field::int32_data, WireType::varint, "int32_data"};
  }
}

inline Tensor view_tensor(DType dtype, Ints shape, std::string_view bytes, std::shared_ptr<const void> owner) {
  return {dtype, std::move(shape), std::as_bytes(std::span(bytes)), std::move(owner)};
}

/// One number holds an element's bits, or a byte of 4- or 2-bit elements. Writers differ in how they extend the sign.
inline void append_number(std::string& bytes, DType dtype, std::uint64_t number) {
  const std::size_t bits = std::max<std::size_t>(bit_width(dtype), 8);
  auto value = static_cast<std::int64_t>(number);
  if (typed_field_of(dtype).number == tensor_field::int32_data) value = static_cast<std::int32_t>(value);
  if (dtype == boolean) value = value != 0 ? 1 : 0;
  const bool overflows = bits < 64 && (value < -(std::int64_t{1} << (bits - 1)) || value >= std::int64_t{1} << bits);
  if (overflows || (bit_width(dtype) == 6 && (value < 0 || value >= 64))) {
    throw_invalid("its element ", value, " does not fit ", dtype);
  }
  bytes.append(reinterpret_cast<const char*>(&value), bits / 8);
}

/// 6-bit elements come one to a number, and are stored without gaps.
inline Tensor packed_tensor(DType dtype, Ints shape, std::string_view codes) {
  if (codes.size() != element_count(shape)) throw_invalid(codes.size(), " elements do not fill the shape ", shape);
  return Tensor::make_bytes(dtype, std::move(shape), [&](std::span<std::byte> bytes) {
    pack_codes(std::as_bytes(std::span(codes)), bit_width(dtype), bytes);
  });
}

/// What is allocated follows from the `message`'s real size, never from the shape that it claims.
inline Tensor decode_typed_data(DType dtype, Ints shape, std::string_view message,
                                const std::shared_ptr<const void>& owner) {
  const TypedField typed = typed_field_of(dtype);
  const std::size_t needed = byte_count(dtype, element_count(shape));
  Strings strings;
  std::string bytes;
  std::string_view whole_run;
  for (Decoder field(message); field.next();) {
    if (field.number != typed.number) continue;
    std::string_view run = field.run_of(typed.element);
    if (typed.element == WireType::bytes) {
      strings.emplace_back(run);
    } else if (typed.element == WireType::varint) {
      while (!run.empty()) append_number(bytes, dtype, take_varint(run));
    } else if (run.size() == needed && whole_run.empty() && bytes.empty()) {
      whole_run = run;
    } else {
      bytes.append(std::exchange(whole_run, {})).append(run);
    }
  }
  if (dtype == DType::string) return Tensor::of_strings(std::move(shape), std::move(strings));
  if (bit_width(dtype) == 6) return packed_tensor(dtype, std::move(shape), bytes);
  if (!whole_run.empty()) return view_tensor(dtype, std::move(shape), whole_run, owner);
  const auto decoded = std::make_shared<const std::string>(std::move(bytes));
  return view_tensor(dtype, std::move(shape), *decoded, decoded);
}

/// C++ knows only 0 and 1 as bools, but a file may hold any byte.
inline Tensor with_proper_bools(Tensor tensor) {
  const std::span<const std::byte> bytes = tensor.bytes();
  const auto improper = [](std::byte value) { return value > std::byte{1}; };
  if (tensor.dtype() != boolean || std::none_of(bytes.begin(), bytes.end(), improper)) return tensor;
  return Tensor::make<bool>(tensor.shape(), [&](std::span<bool> out) {
    for (std::size_t k = 0; k < out.size(); ++k) out[k] = bytes[k] != std::byte{0};
  });
}

}  // namespace opmap::detail::wire
