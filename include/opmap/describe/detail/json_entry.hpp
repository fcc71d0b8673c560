#pragma once

// Reads a JSON file strictly, with errors that say where.

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/describe/detail/json_text.hpp"
#include "opmap/describe/detail/words.hpp"

namespace opmap::detail {

/// A value in a JSON file, and the keys that lead to it.
class JsonEntry {
 public:
  explicit JsonEntry(const nlohmann::json& value, std::string path = {}, std::string key = {})
      : value_(&value), path_(std::move(path)), key_(std::move(key)) {}

  const nlohmann::json* operator->() const { return value_; }
  [[nodiscard]] const std::string& key() const { return key_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  [[noreturn]] void reject(const std::string& problem) const {
    throw_invalid(path_.empty() ? "" : printable(path_) + ": ", problem);
  }

  void require(bool holds, std::string_view expected) const {
    if (!holds)
      reject(cat("expected ", expected, ", not ",
                 value_->is_structured() ? cat(value_->empty() ? "an empty " : "an ", value_->type_name())
                                         : printable(value_->dump().substr(0, 80))));
  }

  [[nodiscard]] std::vector<JsonEntry> members() const {
    require(value_->is_object(), "an object");
    std::vector<JsonEntry> entries;
    for (auto member = value_->begin(); member != value_->end(); ++member)
      entries.emplace_back(member.value(), cat(path_, path_.empty() ? "" : ".", member.key()), member.key());
    return entries;
  }

  /// One value stands for a list of one.
  [[nodiscard]] std::vector<JsonEntry> elements(std::size_t most = 4096) const {
    if (!value_->is_array()) return {*this};
    require(!value_->empty(), "at least one value");
    if (value_->size() > most) reject(cat("it may list at most ", most, " values"));
    std::vector<JsonEntry> entries;
    for (const nlohmann::json& element : *value_) entries.emplace_back(element, cat(path_, '[', entries.size(), ']'));
    return entries;
  }

  void allow_keys(const Strings& valid) const {
    for (const JsonEntry& member : members()) static_cast<void>(position_of("key", member.key(), valid));
  }

  [[nodiscard]] std::size_t position_of(std::string_view what, std::string_view word, const Strings& valid) const {
    const auto found = std::find(valid.begin(), valid.end(), word);
    if (found == valid.end()) reject(no_such_word(what, word, valid));
    return static_cast<std::size_t>(found - valid.begin());
  }

  [[nodiscard]] std::optional<JsonEntry> find(std::string_view name) const {
    for (JsonEntry& member : members()) {
      if (member.key() == name) return std::move(member);
    }
    return std::nullopt;
  }

  [[nodiscard]] JsonEntry at(std::string_view name) const {
    std::optional<JsonEntry> member = find(name);
    if (!member) reject(cat("it needs \"", name, '"'));
    return std::move(*member);
  }

  [[nodiscard]] std::string text() const {
    require(value_->is_string(), "a string");
    return value_->get<std::string>();
  }

  [[nodiscard]] double number() const {
    require(value_->is_number(), "a number");
    return value_->get<double>();
  }

  [[nodiscard]] int integer(int lowest, int highest) const {
    const bool fits =
        value_->is_number() && number() == std::floor(number()) && number() >= lowest && number() <= highest;
    require(fits, cat("a whole number from ", lowest, " to ", highest));
    return static_cast<int>(number());
  }

  /// False if it is left out.
  [[nodiscard]] bool flag(std::string_view name) const {
    const auto member = find(name);
    if (member) member->require((*member)->is_boolean(), "true or false");
    return member && (*member)->get<bool>();
  }

  [[nodiscard]] DType dtype_named(std::string_view name) const {
    try {
      return parse_dtype(name);
    } catch (const Error& error) {
      reject(error.what());
    }
  }

  [[nodiscard]] DType dtype() const { return dtype_named(text()); }

 private:
  const nlohmann::json* value_;
  std::string path_;
  std::string key_;
};

/// Unlike JsonEntry::elements, this wants a list, which may be empty.
inline std::vector<JsonEntry> items_of(const JsonEntry& entry, std::size_t most = 4096) {
  entry.require(entry->is_array(), "a list");
  return entry->empty() ? std::vector<JsonEntry>() : entry.elements(most);
}

inline std::int64_t read_integer(const JsonEntry& entry) {
  if (entry->is_boolean()) return entry->get<bool>() ? 1 : 0;
  const bool is_exact = entry->is_number_integer() && !(entry->is_number_unsigned() && entry->get<std::int64_t>() < 0);
  entry.require(is_exact || (entry->is_number() && std::fabs(entry.number()) < 9e15 &&
                             entry.number() == std::floor(entry.number())),
                "an integer");
  return entry->get<std::int64_t>();
}

inline DTypeSet read_dtypes(const JsonEntry& entry) {
  DTypeSet dtypes;
  for (const JsonEntry& element : entry.elements()) dtypes = dtypes | DTypeSet{element.dtype()};
  return dtypes;
}

}  // namespace opmap::detail
