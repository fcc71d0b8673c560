#include "opmap/core/detail/dim_memo.hpp"

#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "opmap/core/detail/symbols.hpp"
#include "opmap/core/dim.hpp"
#include "opmap/graph/graph.hpp"
#include "support/catch.hpp"

namespace {

using opmap::Dim;
using opmap::detail::DimMemo;
using opmap::detail::Symbols;

/// The answers to many questions about few sizes, so that most come again, while the demands grow.
std::vector<std::string> answers_to_random_questions() {
  std::seed_seq seed{11};
  std::mt19937 random(seed);
  std::vector<Dim> sizes{0, 1, 3, Dim::symbol("a"), Dim::symbol("b"), Dim::symbol("c"), Dim::symbol("d")};
  Symbols symbols;
  std::vector<std::string> answers;
  for (int step = 1; step <= 1500; ++step) {
    const Dim a = sizes[random() % sizes.size()], b = sizes[random() % sizes.size()];
    const std::vector<Dim> results{a + b, a - b, a * b, floor_div(a, b), min(a, b), max(a, b), broadcast(a, b)};
    for (const Dim& result : results) answers.push_back(to_string(symbols.resolve(result)));
    for (const bool holds : {symbols.at_most(a, b), symbols.differ(a, b), provably_at_most(a, b)})
      answers.emplace_back(holds ? "yes" : "no");
    if (sizes.size() < 14) sizes.push_back(results[random() % results.size()]);
    if (step == 500) symbols.demand_at_least(sizes[3], 4);
    if (step == 1000) symbols.demand_equal(sizes[4], sizes[5]);
  }
  return answers;
}

}  // namespace

TEST_CASE("a memo of sizes changes no answer") {
  const std::vector<std::string> without = answers_to_random_questions();
  const DimMemo memo;
  CHECK((answers_to_random_questions() == without));
}

TEST_CASE("a memo of sizes tells apart the ranges of one symbol, and the demands of two models") {
  const DimMemo memo;
  const Dim n = Dim::symbol("n");
  CHECK(provably_at_most(opmap::detail::dim_algebra::within(n, {1, 8}), 8));
  CHECK_FALSE(provably_at_most(n, 8));
  CHECK(provably_at_most(2 * opmap::detail::dim_algebra::within(n, {1, 8}), 16));
  CHECK_FALSE(provably_at_most(2 * n, 16));

  Symbols first;
  first.demand_at_least(n, 1);
  Symbols second = first;
  second.demand_at_least(n, 5);
  CHECK(second.at_most(5, n));
  CHECK_FALSE(first.at_most(5, n));
}

TEST_CASE("two overflows stay unequal under a memo of sizes") {
  const DimMemo memo;
  const Dim large = Dim::symbol("n") * (std::int64_t{1} << 30U);
  const Dim first = large * large, second = large * large;
  CHECK(first.is_unknown());
  CHECK(first != second);
}
