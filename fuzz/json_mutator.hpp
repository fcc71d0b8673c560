#pragma once

// Changes a JSON file value by value, so that it stays JSON.

#include <string>
#include <string_view>
#include <vector>

#include "harness.hpp"
#include "opmap/describe/detail/json_text.hpp"

namespace opmap::fuzz {

class JsonMutator {
 public:
  /// Throws unless `text` is JSON.
  JsonMutator(std::string_view text, Dice& dice) : dice_(dice), root_(detail::parse_json(text)) { list_values(root_); }
  JsonMutator(const JsonMutator&) = delete;
  JsonMutator& operator=(const JsonMutator&) = delete;

  std::string mutant() && {
    Json& value = *dice_.one_of(values_);
    if (dice_.one_in(8)) {
      const Json others{nullptr, true, false, 0.5, 1e300, "", Json::array(), Json::object(), Json::array({value})};
      value = dice_.one_of(others);
    } else if (value.is_string()) {
      mutate_bytes(value.get_ref<std::string&>());
    } else if (value.is_primitive()) {
      value = dice_.integer();
    } else if (!value.empty()) {
      change_item(value);
    }
    return text();
  }

  /// Takes over a value, in place of one of its own or beside it.
  std::string crossed_with(const JsonMutator& donor) && {
    const Json& gift = *dice_.one_of(donor.values_);
    Json* place = dice_.one_of(values_);
    for (int trial = 0; trial < 20 && place->type() != gift.type(); ++trial) place = dice_.one_of(values_);
    if (place->is_object() && gift.is_object() && !gift.empty() && !dice_.one_in(4)) {
      const auto member = std::next(gift.begin(), position_in(gift));
      (*place)[member.key()] = *member;
    } else {
      *place = gift;
    }
    return text();
  }

 private:
  using Json = nlohmann::json;

  void list_values(Json& value) {
    values_.push_back(&value);
    if (value.is_primitive()) return;
    for (Json& item : value) list_values(item);
  }

  std::ptrdiff_t position_in(const Json& items) { return static_cast<std::ptrdiff_t>(dice_.below(items.size())); }

  /// Drops one, repeats it, or renames it.
  void change_item(Json& items) {
    const auto item = std::next(items.begin(), position_in(items));
    const Json moved = *item;
    std::string key = items.is_object() ? item.key() : "";
    if (dice_.one_in(2)) items.erase(item);
    if (dice_.one_in(2)) return;
    if (items.is_array()) return items.push_back(moved);
    mutate_bytes(key);
    items[key] = moved;
  }

  [[nodiscard]] std::string text() const { return root_.dump(-1, ' ', false, Json::error_handler_t::ignore); }

  Dice& dice_;
  Json root_;
  std::vector<Json*> values_;
};

}  // namespace opmap::fuzz
