#pragma once

// Lays out a protobuf message without copying its long fields, so that its size is known before any byte is written.

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <google/protobuf/io/coded_stream.h>

#include "opmap/core/output_file.hpp"
#include "opmap/graph/detail/store_data.hpp"
#include "opmap/onnx/detail/field_numbers.hpp"

namespace opmap::detail::wire {

inline std::string_view as_text(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

/// Takes the place of an OutputFile.
struct OutputBytes {
  std::string bytes{};

  void reserve(std::uint64_t size) { bytes.reserve(size); }
  void write(std::string_view more) { bytes += more; }
};

template <class Output>
void write_elements(const TensorStorage& elements, Output& file) {
  elements.for_each_piece([&](std::span<const std::byte> piece) { file.write(as_text(piece)); });
}

inline void append_varint(std::string& text, std::uint64_t value) {
  std::array<std::uint8_t, 10> digits{};
  const std::uint8_t* end = google::protobuf::io::CodedOutputStream::WriteVarint64ToArray(value, digits.data());
  text.append(reinterpret_cast<const char*>(digits.data()), static_cast<std::size_t>(end - digits.data()));
}

class Encoder {
 public:
  [[nodiscard]] std::uint64_t size() const { return text_.size() + inserted_bytes_; }

  void integer(Number field, std::int64_t value) {
    tag(field, WireType::varint);
    append_varint(text_, static_cast<std::uint64_t>(value));
  }

  void real(Number field, const float& value) {
    tag(field, WireType::fixed32);
    text_ += as_text(std::as_bytes(std::span(&value, 1)));
  }

  void string(Number field, std::string_view value) {
    tag(field, WireType::bytes);
    append_varint(text_, value.size());
    text_ += value;
  }

  void string_if_any(Number field, std::string_view value) {
    if (!value.empty()) string(field, value);
  }

  void strings(Number field, std::span<const std::string> values) {
    for (const std::string& value : values) string(field, value);
  }

  /// `value` must outlive this.
  void view(Number field, const TensorStorage& value) {
    tag(field, WireType::bytes);
    insertions_.push_back({text_.size(), value.size(), &value});
    inserted_bytes_ += varint_size(value.size()) + value.size();
  }

  void encoded(std::string_view fields) { text_ += fields; }

  void extras(const Extras& fields) {
    if (fields) text_ += *fields;
  }

  /// Calls `encode()` for the fields of a nested message.
  template <class Encode>
  void message(Number field, const Encode& encode) {
    tag(field, WireType::bytes);
    const std::size_t index = insertions_.size();
    insertions_.push_back({text_.size(), 0, nullptr});
    const std::uint64_t start = size();
    encode();
    insertions_[index].length = size() - start;
    inserted_bytes_ += varint_size(insertions_[index].length);
  }

  /// A StringStringEntryProto.
  void entry(Number field, std::string_view key, std::string_view value) {
    message(field, [&] {
      string(entry_field::key, key);
      string(entry_field::value, value);
    });
  }

  template <class Output>
  void write_to(Output& file) const {
    file.reserve(size());
    const std::string_view text = text_;
    std::size_t written = 0;
    std::string length;
    for (const Insertion& insertion : insertions_) {
      file.write(text.substr(written, insertion.position - written));
      written = insertion.position;
      length.clear();
      append_varint(length, insertion.length);
      file.write(length);
      if (insertion.viewed != nullptr) write_elements(*insertion.viewed, file);
    }
    file.write(text.substr(written));
  }

 private:
  /// A length that belongs at `position` in the text, and for a view the bytes that follow it.
  struct Insertion {
    std::size_t position;
    std::uint64_t length;
    const TensorStorage* viewed;
  };

  static std::size_t varint_size(std::uint64_t value) {
    return google::protobuf::io::CodedOutputStream::VarintSize64(value);
  }

  void tag(Number field, WireType type) { append_varint(text_, (field << 3U) | static_cast<Number>(type)); }

  std::string text_;
  std::vector<Insertion> insertions_;
  std::uint64_t inserted_bytes_ = 0;
};

}  // namespace opmap::detail::wire
