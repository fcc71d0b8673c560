#include "opmap/core/lists.hpp"

#include <algorithm>
#include <random>
#include <string>
#include <utility>
#include <vector>

#include "support/catch.hpp"

TEST_CASE("sorts and filters agree with the standard library's stable ones") {
  using Item = std::pair<unsigned, std::string>;
  const auto precedes = [](const Item& a, const Item& b) { return a.first < b.first; };
  const auto is_odd = [](const Item& item) { return item.first % 2 != 0; };
  std::seed_seq seed{7};
  std::mt19937 random(seed);
  for (const int size : {0, 1, 2, 17, 200}) {
    std::vector<Item> items;
    while (std::ssize(items) < size) items.emplace_back(random() % 5, std::to_string(items.size()));
    const auto after = [&](const auto& change) {
      std::vector<Item> copy = items;
      change(copy);
      return copy;
    };
    CHECK(after([&](auto& list) { opmap::detail::sort_by(list, precedes); }) ==
          after([&](auto& list) { std::stable_sort(list.begin(), list.end(), precedes); }));
    CHECK(after([&](auto& list) { opmap::detail::put_first(list, is_odd); }) ==
          after([&](auto& list) { std::stable_partition(list.begin(), list.end(), is_odd); }));
    CHECK(after([&](auto& list) { opmap::detail::drop_if(list, is_odd); }) ==
          after([&](auto& list) { std::erase_if(list, is_odd); }));
  }
}
