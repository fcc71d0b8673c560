#include <cmath>

#include "opmap/core/detail/overflow.hpp"
#include "opmap/core/detail/parse_number.hpp"
#include "support/catch.hpp"

TEST_CASE("exact arithmetic gives nothing only where it overflows") {
  using namespace opmap::detail;
  constexpr std::int64_t most = I64::max(), least = I64::min(), root = 3'037'000'499;
  STATIC_REQUIRE((exact_sum(most, least) == -1 && exact_sum(most - 1, 1) == most));
  STATIC_REQUIRE((!exact_sum(most, 1) && !exact_sum(least, -1)));
  STATIC_REQUIRE((exact_difference(-1, most) == least && exact_difference(-1, least) == most));
  STATIC_REQUIRE((!exact_difference(0, least) && !exact_difference(least, 1)));
  STATIC_REQUIRE((exact_product(root, -root) == -root * root && exact_product(least / 2, 2) == least));
  STATIC_REQUIRE((exact_product(-1, most) == -most && exact_product(least, 0) == 0));
  STATIC_REQUIRE((!exact_product(root + 1, root + 1) && !exact_product(-1, least) && !exact_product(least, -1)));
}

TEST_CASE("a number is all of its text") {
  using opmap::detail::parse_number;
  CHECK(parse_number<double>("-1.5e3") == -1500);
  CHECK(parse_number<float>("-INF") == -std::numeric_limits<float>::infinity());
  CHECK(std::isnan(parse_number<double>("NaN").value_or(0)));
  CHECK(parse_number<int>("-7") == -7);
  for (const char* text : {"", "-", " 1", "1 ", "1,5", "1e", "1e999"}) CHECK_FALSE(parse_number<double>(text));
  for (const char* text : {"1.0", "300", "-1"}) CHECK_FALSE(parse_number<std::uint8_t>(text));
}
