#pragma once

// Reads NumPy's .npy format: a magic string, a Python dict of dtype, order and shape, and the elements.

#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <memory>
#include <string>
#include <string_view>

#include "opmap/core/tensor.hpp"

namespace opmap::detail::sample_files {

/// What follows `'key':` in the header.
inline std::string_view npy_field(std::string_view header, std::string_view key) {
  const std::size_t start = header.find_first_not_of(": ", header.find(':', header.find(key)));
  if (start == std::string_view::npos) throw_invalid("its header has no ", key);
  return header.substr(start);
}

inline DType npy_dtype(std::string_view field) {
  const std::string_view code = field.substr(1, field.find(field[0], 1) - 1);
  for (const DType dtype : {boolean, f16, f32, f64, i8, i16, i32, i64, u8, u16, u32, u64}) {
    const std::size_t bytes = bit_width(dtype) / 8;
    if (code == cat(bytes == 1 ? '|' : '<', to_string(dtype)[0], bytes)) return dtype;
  }
  throw_invalid("its dtype ", quote(code), " is no little-endian number or bool");
}

inline Ints npy_shape(std::string_view field) {
  Ints shape;
  field = field.substr(0, field.find(')'));
  for (std::size_t at = 0; (at = field.find_first_not_of("(, L", at)) != std::string_view::npos;) {
    const auto [end, error] = std::from_chars(field.data() + at, field.data() + field.size(), shape.emplace_back());
    if (error != std::errc()) throw_invalid("its shape is unreadable");
    at = static_cast<std::size_t>(end - field.data());
  }
  return shape;
}

/// Elements whose first axis varies fastest, in row-major order.
inline Tensor from_column_major(const Tensor& stored) {
  const Ints& shape = stored.shape();
  const std::size_t width = bit_width(stored.dtype()) / 8;
  return Tensor::make_bytes(stored.dtype(), shape, [&](std::span<std::byte> bytes) {
    for (std::size_t from = 0; from < stored.size(); ++from) {
      std::size_t to = 0;
      std::size_t rest = from;
      for (const std::int64_t dim : shape) {
        const auto size = static_cast<std::size_t>(dim);
        to = (to * size) + (rest % size);
        rest /= size;
      }
      std::memcpy(&bytes[to * width], &stored.bytes()[from * width], width);
    }
  });
}

inline Tensor parse_npy(const std::shared_ptr<const std::string>& file) {
  const std::string_view text = *file;
  if (text.size() < 12 || !text.starts_with("\x93NUMPY")) throw_invalid("it is not a .npy file");
  const std::size_t start = text[6] == 1 ? 10 : 12;
  std::size_t length = 0;
  for (std::size_t k = start; k-- > 8;) length = (length << 8U) | static_cast<unsigned char>(text[k]);
  if (length > text.size() - start) throw_invalid("it ends within its header");
  const std::string_view header = text.substr(start, length);
  Tensor tensor(npy_dtype(npy_field(header, "descr")), npy_shape(npy_field(header, "shape")),
                std::as_bytes(std::span(text.substr(start + length))), file);
  if (tensor.dtype() == boolean) tensor = Tensor::of(boolean, tensor.shape(), tensor.to_vector<std::uint8_t>());
  return npy_field(header, "fortran_order").starts_with("True") ? from_column_major(tensor) : tensor;
}

inline Tensor load_npy(const std::filesystem::path& path) {
  try {
    std::ifstream stream(path, std::ios::binary);
    if (!stream) throw_invalid("it cannot be opened");
    return parse_npy(
        std::make_shared<const std::string>(std::istreambuf_iterator<char>(stream), std::istreambuf_iterator<char>()));
  } catch (const Error& error) {
    throw error.within(quote(path.string()));
  }
}

}  // namespace opmap::detail::sample_files
