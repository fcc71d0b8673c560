#pragma once

#include <cstdint>
#include <initializer_list>

namespace opmap {

/// A set of the values of an enum that has at most 32.
template <class Enum>
class EnumSet {
 public:
  constexpr EnumSet() = default;
  constexpr EnumSet(std::initializer_list<Enum> members) {
    for (const Enum member : members) insert(member);
  }

  [[nodiscard]] constexpr bool contains(Enum member) const { return (bits_ & bit_of(member)) != 0; }
  constexpr void insert(Enum member) { bits_ |= bit_of(member); }

 private:
  static constexpr std::uint32_t bit_of(Enum member) { return std::uint32_t{1} << static_cast<unsigned>(member); }

  std::uint32_t bits_ = 0;
};

}  // namespace opmap
