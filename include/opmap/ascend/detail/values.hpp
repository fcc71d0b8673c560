#pragma once

// Reads the numbers, constants and attribute values of Ascend's files, and writes them as JSON.

#include <algorithm>
#include <cmath>
#include <variant>

#include "opmap/ascend/detail/vocabulary.hpp"
#include "opmap/describe/detail/report/json.hpp"

namespace opmap::detail::cann {

using reporting::Json;

template <class Read>
auto list_of(const JsonEntry& entry, const Read& read) {
  std::vector<decltype(read(entry))> values;
  for (const JsonEntry& item : items_of(entry, std::size_t{1} << 22U)) values.push_back(read(item));
  return values;
}

inline std::int64_t read_whole_number(const JsonEntry& entry) {
  entry.require(entry->is_number() && entry.number() == std::floor(entry.number()), "a whole number");
  return read_integer(entry);
}

inline Ints read_whole_numbers(const JsonEntry& entry) { return list_of(entry, read_whole_number); }

inline std::int64_t read_truth(const JsonEntry& entry) {
  const std::string word = bare(entry->is_string() ? entry.text() : entry->dump());
  entry.require(word == "true" || word == "false" || word == "1" || word == "0", "true or false");
  return word == "true" || word == "1" ? 1 : 0;
}

inline float read_float(const JsonEntry& entry) {
  entry.require(std::fabs(entry.number()) < 0x1.FFFFFFp127, "a number that fits float");
  return static_cast<float>(entry.number());
}

inline Tensor read_constant(const JsonEntry& entry, DType dtype, const Ints& shape) {
  if (!is_computable(dtype)) entry.reject(cat("a constant cannot be ", dtype));
  const auto tensor_of = [&](const auto& elements) {
    try {
      return Tensor::of(dtype, shape, elements);
    } catch (const Error& error) {
      entry.reject(error.what());
    }
  };
  if (is_float(dtype)) return tensor_of(list_of(entry, [](const JsonEntry& item) { return item.number(); }));
  const Ints numbers = list_of(entry, dtype == boolean ? read_truth : read_whole_number);
  Tensor tensor = tensor_of(numbers);
  const bool loses_sign = !is_signed_integer(dtype) && any_of(numbers, [](std::int64_t n) { return n < 0; });
  if (loses_sign || tensor.to_vector<std::int64_t>() != numbers) entry.reject(cat("a value does not fit ", dtype));
  return tensor;
}

inline Tensor read_matrix(const JsonEntry& entry) {
  const std::vector<Ints> rows = list_of(entry, read_whole_numbers);
  Ints all;
  for (const Ints& row : rows) {
    if (row.size() != rows[0].size()) entry.reject("ONNX has no attribute for a list_list_int of unequal lists");
    all.insert(all.end(), row.begin(), row.end());
  }
  return Tensor::of(i64, {std::ssize(rows), rows.empty() ? 0 : std::ssize(rows[0])}, all);
}

/// `type` is Ascend's, and none of those that hold tensors.
inline AttributeValue read_value(const JsonEntry& entry, std::string_view type, Strings& notes) {
  const auto read_dtype_number = [&](const JsonEntry& item) {
    return static_cast<std::int64_t>(read_dtype(item, notes));
  };
  if (type == "bool") return read_truth(entry);
  if (type == "int") return read_whole_number(entry);
  if (type == "float") return read_float(entry);
  if (type == "string") return entry.text();
  if (type == "data_type") return read_dtype_number(entry);
  if (type == "list_bool") return list_of(entry, read_truth);
  if (type == "list_int") return read_whole_numbers(entry);
  if (type == "list_float") return list_of(entry, read_float);
  if (type == "list_string") return list_of(entry, [](const JsonEntry& item) { return item.text(); });
  if (type == "list_type") return list_of(entry, read_dtype_number);
  return read_matrix(entry);
}

inline bool is_letter(char sign) { return to_lower(sign) >= 'a' && to_lower(sign) <= 'z'; }
inline bool is_in_word(char sign) { return is_letter(sign) || sign == '_' || (sign >= '0' && sign <= '9'); }

/// Turns a value as C++ spells it, such as {+1, 2} or {DT_FLOAT}, into JSON.
inline std::string as_json_text(std::string_view text) {
  std::string json;
  while (!text.empty()) {
    const bool is_quoted = text[0] == '"';
    const std::size_t end = is_quoted ? text.find('"', 1) : text.find_first_of("[]{}, ");
    const std::string_view token =
        text.substr(0, is_quoted && end != text.npos ? end + 1 : std::max<std::size_t>(end, 1));
    text.remove_prefix(token.size());
    if (token == "{" || token == "}")
      json += token == "{" ? '[' : ']';
    else if (is_letter(token[0]))
      json += cat('"', token, '"');
    else
      json += token.substr(token[0] == '+' ? 1 : 0);
  }
  return json;
}

/// Prototypes often give a number or a list as text.
inline AttributeValue read_default(const JsonEntry& entry, std::string_view type, Strings& notes) {
  if (!entry->is_string() || type == "string" || type == "data_type") return read_value(entry, type, notes);
  try {
    const nlohmann::json parsed = parse_json(as_json_text(entry.text()));
    return read_value(JsonEntry(parsed), type, notes);
  } catch (const Error& error) {
    entry.reject(cat(quote(entry.text()), " is no ", type, ": ", error.what()));
  }
}

/// A float by its own shortest digits, not those of the double that equals it.
inline Json float_as_json(float number) {
  if (!std::isfinite(number)) throw_unsupported("JSON cannot hold ", number);
  return Json::parse(cat(number)).get<double>();
}

/// For a number, a text, or a list of them.
inline Json value_as_json(const AttributeValue& value) {
  if (const auto* number = std::get_if<std::int64_t>(&value)) return *number;
  if (const auto* number = std::get_if<float>(&value)) return float_as_json(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* list = std::get_if<Ints>(&value)) return *list;
  if (const auto* list = std::get_if<Strings>(&value)) return *list;
  Json list = Json::array();
  for (const float number : std::get<Floats>(value)) list.push_back(float_as_json(number));
  return list;
}

}  // namespace opmap::detail::cann
