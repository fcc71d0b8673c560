#include "opmap/core/dim.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <random>
#include <string>
#include <vector>

#include "opmap/core/detail/symbols.hpp"
#include "opmap/core/parse_dim.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;

namespace {

constexpr std::int64_t most = std::numeric_limits<std::int64_t>::max();
using Number = std::optional<std::int64_t>;

/// An expression in a, b and c, and its value at each of the points, worked out without Dim.
struct Sample {
  Dim dim;
  std::vector<Number> values;
};

std::vector<DimBindings> make_points() {
  std::vector<DimBindings> points;
  for (const int a : {0, 1, 2, 7}) {
    for (const int b : {0, 1, 7}) {
      for (const int c : {1, 12}) points.push_back({{parse_dim("a"), a}, {parse_dim("b"), b}, {parse_dim("c"), c}});
    }
  }
  return points;
}

Number plain_result(std::size_t op, std::int64_t x, std::int64_t y) {
  Number divided;
  if (y != 0) divided = static_cast<std::int64_t>(std::floor(static_cast<double>(x) / static_cast<double>(y)));
  const Number stretched = x == 1 ? y : y == 1 || x == y ? Number(x) : Number();
  return std::array<Number, 7>{x + y, x - y, x * y, divided, std::min(x, y), std::max(x, y), stretched}[op];
}

Dim symbolic_result(std::size_t op, const Dim& x, const Dim& y) {
  switch (op) {
    case 0: return x + y;
    case 1: return x - y;
    case 2: return x * y;
    case 3: return floor_div(x, y);
    case 4: return min(x, y);
    case 5: return max(x, y);
    default: return broadcast(x, y);
  }
}

Sample random_sample(std::mt19937& random, const std::vector<DimBindings>& points, int depth) {
  Sample sample;
  if (depth == 0 || random() % 6 == 0) {
    const std::size_t which = random() % 5;
    sample.dim = which < 3 ? points[0][which].first : static_cast<int>(random() % 9) - 2;
    for (const DimBindings& point : points)
      sample.values.push_back((which < 3 ? point[which].second : sample.dim).constant());
    return sample;
  }
  const std::size_t op = random() % 7;
  const Sample x = random_sample(random, points, depth - 1);
  const Sample y = random_sample(random, points, op == 3 && random() % 2 == 0 ? 0 : depth - 1);
  sample.dim = symbolic_result(op, x.dim, y.dim);
  for (std::size_t k = 0; k < points.size(); ++k) {
    sample.values.push_back(x.values[k] && y.values[k] ? plain_result(op, *x.values[k], *y.values[k]) : Number());
  }
  return sample;
}

}  // namespace

TEST_CASE("expressions have one simple spelling") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"seq + past", "past+seq"},
      {"(a+b)*(a-b) + b*b", "a*a"},
      {"n*0", "0"},
      {"-7/2", "-4"},
      {"((h+1)/2+1)/2", "(h+3)/4"},
      {"(2*h+1)/4", "h/2"},
      {"(h-3)/2+1", "(h+1)/2-1"},
      {"n - n/2", "n-n/2"},
      {"b*s*64/(b*128)", "s/2"},
      {"(a+b)*(c+1)*4/(2*c+2)", "2*a+2*b"},
      {"min(seq, 9223372036854775807)", "seq"},
      {"max(max(s-1,0)-1,0)", "max(s-2,0)"},
      {"min(h/2, h)", "h/2"},
      {"min(s, min(s, 512))", "min(s,512)"},
      {"min(s,3)/4", "0"},
      {"max(max(h/2,1)/2,1)", "max(h/4,1)"},
      {"broadcast(n, 1)", "n"},
      {"broadcast(n, 5)", "5"},
      {"broadcast(n, 0)", "0"},
      {"broadcast(b, broadcast(a, b))", "broadcast(a,b)"},
      {"broadcast(s, min(s,512))", "s"},
      {"past_key.0 * 2", "2*past_key.0"},
  };
  for (const auto& [text, simple] : cases) CHECK(to_string(parse_dim(text)) == simple);
}

TEST_CASE("a dimension that cannot be read says why") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "expected a number or a name at the end"},
      {"a+", "expected a number or a name"},
      {"a b", "expected an operator at 'b'"},
      {"(a", "expected ')'"},
      {"min(a)", "expected ','"},
      {"2n", "expected a whole number"},
      {"99999999999999999999", "fits 64 bits"},
      {"a/(b-b)", "divides by zero"},
      {"9223372036854775807+1", "too large"},
      {std::string(100000, '('), "nested too deeply"},
      {std::string(100000, '-'), "nested too deeply"},
  };
  for (const auto& [text, words] : cases) CHECK_THROWS_WITH(parse_dim(text), ContainsSubstring(words));
}

TEST_CASE("zero is a real size") {
  const Dim n = Dim::symbol("n");
  CHECK_FALSE(provably_positive(n));
  CHECK(provably_positive(n + 1));
  CHECK_FALSE(provably_differ(n, 2 * n));
  CHECK(provably_differ(n, n + 1));
  CHECK(provably_differ(2 * n, 7));
  CHECK(opmap::detail::unnamed_dim(1) != opmap::detail::unnamed_dim(2));
}

TEST_CASE("overflow and growth end in an unknown") {
  CHECK((Dim(most) + 1).is_unknown());
  CHECK(floor_div(Dim(-most) - 1, -1).is_unknown());
  CHECK((Dim::symbol("n") * most).is_unknown());
  CHECK((Dim::unknown() * 0).is_unknown());
  CHECK(Dim::unknown() != Dim::unknown());
  Dim squared = Dim::symbol("n");
  Dim summed = 0;
  Dim nested = squared;
  for (int k = 1; k <= 500; ++k) {
    squared = (squared * squared) + 1;
    summed = summed + opmap::detail::unnamed_dim(k);
    nested = floor_div(nested * 3, 2);
  }
  CHECK((squared.is_unknown() && summed.is_unknown() && nested.is_unknown()));
}

TEST_CASE("simplification, bounds and proofs agree with plain evaluation") {
  const std::vector<DimBindings> points = make_points();
  std::mt19937 random(1);
  int compared = 0;
  for (int trial = 0; trial < 4000; ++trial) {
    const Sample x = random_sample(random, points, 3);
    const Sample y = random_sample(random, points, 2);
    if (x.dim.is_unknown() || y.dim.is_unknown()) continue;
    const DimBounds range = bounds_of(x.dim);
    const bool ordered = provably_at_most(x.dim, y.dim);
    const bool different = provably_differ(x.dim, y.dim);
    const Dim reread = parse_dim(to_string(x.dim));
    for (std::size_t k = 0; k < points.size(); ++k) {
      const Number value = x.values[k];
      if (!value || !y.values[k]) continue;
      ++compared;
      const bool holds = substitute(x.dim, points[k]) == *value && substitute(reread, points[k]) == *value &&
                         range.low <= *value && *value <= range.high && (!ordered || value <= y.values[k]) &&
                         (!different || value != y.values[k]);
      if (!holds) FAIL(cat(x.dim, " is ", *value, " and ", y.dim, " is ", *y.values[k], " at point ", k));
    }
  }
  CHECK(compared > 30000);
}

TEST_CASE("what follows from demands holds wherever they do") {
  const std::vector<DimBindings> points = make_points();
  std::mt19937 random(2);
  int proofs = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    std::vector<Sample> s;
    for (const int depth : {1, 1, 2, 2, 1}) s.push_back(random_sample(random, points, depth));
    detail::Symbols symbols;
    symbols.demand_equal(s[0].dim, s[1].dim);
    symbols.demand_at_least(s[2].dim, 1);
    const bool equal = symbols.equal(s[3].dim, s[4].dim);
    const bool ordered = symbols.at_most(s[4].dim, s[3].dim);
    const bool different = symbols.differ(s[3].dim, s[4].dim);
    for (std::size_t k = 0; k < points.size(); ++k) {
      const bool defined =
          std::all_of(s.begin(), s.end(), [&](const Sample& one) { return one.values[k].has_value(); });
      if (!defined || s[0].values[k] != s[1].values[k] || s[2].values[k] < 1) continue;
      const std::int64_t gap = *s[3].values[k] - *s[4].values[k];
      proofs += equal || ordered || different ? 1 : 0;
      if ((equal && gap != 0) || (ordered && gap < 0) || (different && gap == 0)) {
        FAIL(cat(s[0].dim, " = ", s[1].dim, " and ", s[2].dim, " > 0 misjudge ", s[3].dim, " and ", s[4].dim));
      }
    }
  }
  CHECK(proofs > 500);
}

TEST_CASE("demands prove equalities and positive sizes") {
  detail::Symbols symbols;
  const detail::Symbols before = symbols;
  symbols.demand_equal(parse_dim("total"), parse_dim("past+seq"));
  symbols.demand_at_least(parse_dim("h/4"), 1);
  symbols.demand_at_least(parse_dim("b*w"), 1);
  CHECK(symbols.equal(parse_dim("2*(total-seq)"), parse_dim("2*past")));
  CHECK(symbols.positive(parse_dim("(h-3)*w")));
  CHECK_FALSE(symbols.positive(parse_dim("h-4")));
  CHECK_FALSE(before.positive(parse_dim("h")));
  symbols.stop_recording();
  symbols.demand_equal(parse_dim("b"), 1);
  CHECK_FALSE(symbols.equal(parse_dim("b"), 1));
  symbols.forget_demands();
  CHECK_FALSE(symbols.positive(parse_dim("h")));
}
