#pragma once

// The names of enumerators, as the compiler spells them.

#include <array>
#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <type_traits>

#include "opmap/core/text.hpp"

namespace opmap::detail {

template <auto Enumerator>
constexpr std::string_view enumerator_name() {
  const std::string_view signature = std::source_location::current().function_name();
  const std::size_t start = signature.find("Enumerator = ") + 13;
  const std::string_view spelt = signature.substr(start, signature.find_first_of(";]", start) - start);
  const std::string_view name = spelt.substr(spelt.find_last_of(":)") + 1);
  return name.empty() || name[0] <= '9' ? std::string_view() : name;  // A value without a name is spelt as a cast.
}

template <class Enum, std::int64_t Number>
constexpr std::string_view name_of_number() {
  if constexpr (requires { typename std::integral_constant<Enum, static_cast<Enum>(Number)>; })
    return enumerator_name<static_cast<Enum>(Number)>();
  else
    return {};
}

/// By the enum's own `to_string`, if it has one. Otherwise only the values from 0 to 63 have names.
template <class Enum>
std::string enum_name(std::int64_t number) {
  if constexpr (requires(Enum value) { std::string(to_string(value)); }) {
    return printable(std::string(to_string(static_cast<Enum>(number))));
  } else {
    constexpr auto names = []<std::int64_t... Number>(std::integer_sequence<std::int64_t, Number...>) {
      return std::array{name_of_number<Enum, Number>()...};
    }(std::make_integer_sequence<std::int64_t, 64>());
    const std::string_view name = number >= 0 && number < 64 ? names[static_cast<std::size_t>(number)] : "";
    return name.empty() ? cat(number) : std::string(name);
  }
}

/// Null unless the member is an enum, or an optional one.
template <class Member>
constexpr auto enum_namer() -> std::string (*)(std::int64_t) {
  if constexpr (std::is_enum_v<Member>)
    return &enum_name<Member>;
  else if constexpr (requires(Member member) { member.has_value(); })
    return enum_namer<typename Member::value_type>();
  else
    return nullptr;
}

}  // namespace opmap::detail
