#pragma once

// Searches, joins and sorts of whole lists. Those of the standard library are unrolled, and come in layers: each use
// would take several times as long to compile.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>
#include <vector>

#include "opmap/core/function_ref.hpp"

namespace opmap::lists {

template <class List, class Predicate>
constexpr bool any_of(const List& list, const Predicate& holds) {
  for (const auto& element : list) {  // NOLINT(readability-use-anyofallof)
    if (holds(element)) return true;
  }
  return false;
}

template <class List, class Predicate>
constexpr bool all_of(const List& list, const Predicate& holds) {
  for (const auto& element : list) {  // NOLINT(readability-use-anyofallof)
    if (!holds(element)) return false;
  }
  return true;
}

template <class List, class T>
[[gnu::noinline]] constexpr std::ptrdiff_t count_of(const List& list, const T& wanted) {
  std::ptrdiff_t found = 0;
  for (const auto& element : list) found += element == wanted ? 1 : 0;
  return found;
}

template <class List, class T>
[[gnu::noinline]] constexpr bool is_in(const List& list, const T& wanted) {
  for (const auto& element : list) {  // NOLINT(readability-use-anyofallof)
    if (element == wanted) return true;
  }
  return false;
}

template <class T>
bool all_equal(const std::vector<T>& list, const std::type_identity_t<T>& wanted) {
  return all_of(list, [&](const T& element) { return element == wanted; });
}

template <class T>
[[gnu::noinline]] std::vector<T> joined(std::vector<T> front, const std::vector<T>& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

template <class T, class Predicate>
void drop_if(std::vector<T>& list, const Predicate& holds) {
  std::size_t kept = 0;
  for (std::size_t k = 0; k < list.size(); ++k) {
    if (holds(list[k])) continue;
    if (kept != k) list[kept] = std::move(list[k]);
    ++kept;
  }
  while (list.size() > kept) list.pop_back();
}

/// The positions from 0 up to `size`, sorted. Equals keep their order.
[[gnu::noinline]] inline std::vector<std::size_t> sorted_order(std::size_t size,
                                                               FunctionRef<bool(std::size_t, std::size_t)> precedes) {
  std::vector<std::size_t> order(size);
  for (std::size_t k = 0; k < size; ++k) order[k] = k;
  std::sort(order.begin(), order.end(),
            [&](std::size_t a, std::size_t b) { return a < b ? !precedes(b, a) : precedes(a, b); });
  return order;
}

/// Equals keep their order.
template <class T, class Precedes>
void sort_by(std::vector<T>& list, const Precedes& precedes) {
  std::vector<T> sorted;
  for (const std::size_t k :
       sorted_order(list.size(), [&](std::size_t a, std::size_t b) { return precedes(list[a], list[b]); }))
    sorted.push_back(std::move(list[k]));
  list.swap(sorted);
}

/// Moves those for which `holds` to the front, and keeps the order otherwise.
template <class T, class Predicate>
void put_first(std::vector<T>& list, const Predicate& holds) {
  sort_by(list, [&](const T& a, const T& b) { return holds(a) && !holds(b); });
}

/// The element at a signed position, such as an axis. Throws outside the list.
template <class List>
auto& nth(List& list, std::int64_t index) {
  return list.at(static_cast<std::size_t>(index));
}

}  // namespace opmap::lists

namespace opmap::detail {
using namespace lists;
}
