#pragma once

// Walks the fields of a protobuf message in place.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <google/protobuf/io/coded_stream.h>

#include "opmap/graph/detail/store_data.hpp"
#include "opmap/onnx/detail/field_numbers.hpp"

namespace opmap::detail::wire {

static_assert(std::endian::native == std::endian::little, "opmap: weights are viewed in place, so little-endian only");

[[noreturn]] inline void throw_damaged(std::string_view sign) {
  throw_invalid("the file is truncated, damaged or not ONNX (", sign, ")");
}

/// A stream counts in ints, so each number gets its own, and a message may be longer than 2 GB.
[[gnu::noinline]] inline std::uint64_t take_long_varint(std::string_view& rest) {
  constexpr std::size_t longest = 10;
  google::protobuf::io::CodedInputStream stream(reinterpret_cast<const std::uint8_t*>(rest.data()),
                                                static_cast<int>(std::min(rest.size(), longest)));
  std::uint64_t value = 0;
  if (!stream.ReadVarint64(&value)) throw_damaged("a number has no end");
  rest.remove_prefix(static_cast<std::size_t>(stream.CurrentPosition()));
  return value;
}

/// Nearly all tags and lengths take one byte.
inline std::uint64_t take_varint(std::string_view& rest) {
  if (rest.empty() || static_cast<std::uint8_t>(rest[0]) >= 0x80U) return take_long_varint(rest);
  const auto small = static_cast<std::uint8_t>(rest[0]);
  rest.remove_prefix(1);
  return small;
}

struct Field {
  Number number = 0;
  WireType type = WireType::varint;
  std::string_view payload{};  ///< What follows the tag and any length.
  std::string_view whole{};

  [[nodiscard]] std::string_view bytes() const { return payload_of(WireType::bytes); }

  [[nodiscard]] std::int64_t integer() const {
    std::string_view digits = payload_of(WireType::varint);
    return static_cast<std::int64_t>(take_varint(digits));
  }

  [[nodiscard]] std::string_view payload_of(WireType expected) const {
    if (type != expected) throw_damaged(cat("field ", number, " has the wrong wire type"));
    return payload;
  }

  /// The elements of a repeated number, back to back, whether the writer packed them or not.
  [[nodiscard]] std::string_view run_of(WireType element) const {
    return type == WireType::bytes ? payload : payload_of(element);
  }

  void append_to(Ints& values) const {
    for (std::string_view run = run_of(WireType::varint); !run.empty();) {
      values.push_back(static_cast<std::int64_t>(take_varint(run)));
    }
  }

  void append_to(Floats& values) const {
    const std::string_view run = run_of(WireType::fixed32);
    if (run.size() % sizeof(float) != 0) throw_damaged("a list of floats ends within one");
    for (std::size_t at = 0; at < run.size(); at += sizeof(float)) {
      std::memcpy(&values.emplace_back(), run.data() + at, sizeof(float));
    }
  }

  /// For a message that may occur once. Protobuf would merge several, which no ONNX writer relies on.
  void store_once(std::optional<std::string_view>& message) const {
    if (message) throw_damaged(cat("field ", number, " occurs twice"));
    message = bytes();
  }
};

/// `for (Decoder field(message); field.next();)` visits every field.
class Decoder : public Field {
 public:
  explicit Decoder(std::string_view message) : rest_(message) {}

  bool next() {
    if (rest_.empty()) return false;
    const std::string_view start = rest_;
    const std::uint64_t tag = take_varint(rest_);
    if (tag >> 3U == 0 || tag >> 32U != 0) throw_damaged("a field has an impossible number");
    number = static_cast<Number>(tag >> 3U);
    type = static_cast<WireType>(tag & 7U);
    const std::uint64_t length = payload_length();
    if (length > rest_.size()) throw_damaged(cat("a field of ", length, " bytes has only ", rest_.size()));
    payload = rest_.substr(0, length);
    rest_.remove_prefix(length);
    whole = start.substr(0, start.size() - rest_.size());
    return true;
  }

 private:
  std::uint64_t payload_length() {
    switch (type) {
      case WireType::varint: {
        std::string_view after = rest_;
        take_varint(after);
        return rest_.size() - after.size();
      }
      case WireType::fixed64: return 8;
      case WireType::bytes: return take_varint(rest_);
      case WireType::fixed32: return 4;
    }
    throw_damaged("a field has an unknown wire type");
  }

  std::string_view rest_;
};

inline Extras to_extras(std::string fields) {
  return fields.empty() ? nullptr : std::make_shared<const std::string>(std::move(fields));
}

/// A StringStringEntryProto.
inline std::pair<std::string_view, std::string_view> decode_entry(std::string_view message) {
  std::pair<std::string_view, std::string_view> entry;
  for (Decoder field(message); field.next();) {
    if (field.number == entry_field::key) entry.first = field.bytes();
    if (field.number == entry_field::value) entry.second = field.bytes();
  }
  return entry;
}

}  // namespace opmap::detail::wire
