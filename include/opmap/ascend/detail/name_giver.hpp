#pragma once

#include <set>

#include "opmap/ascend/detail/values.hpp"

namespace opmap::detail::cann {

/// Gives names that serve in expressions and as files, each once, whatever its letter case.
class NameGiver {
 public:
  /// False if it was taken.
  bool take(std::string name) {
    for (char& letter : name) letter = to_lower(letter);
    return taken_.insert(name).second;
  }

  std::string give(const std::string& wish, const std::string& fallback) {
    std::string stem = wish.empty() ? fallback : wish.substr(0, 128);
    for (char& sign : stem) sign = is_in_word(sign) ? sign : '_';
    if (!wish.empty() && !is_letter(stem[0])) stem = cat(fallback, '_', stem);
    std::string name = stem;
    for (int k = 1; !take(name); ++k) name = cat(stem, '_', k);
    return name;
  }

  /// The same, with a note if the wish is not met.
  std::string give(const std::string& wish, const std::string& fallback, Strings& notes) {
    std::string name = give(wish, fallback);
    if (!wish.empty() && name != wish)
      notes.push_back(cat(quote(wish), " becomes ", quote(name), ", as names must differ, and be ASCII words"));
    return name;
  }

 private:
  std::set<std::string> taken_;
};

}  // namespace opmap::detail::cann
