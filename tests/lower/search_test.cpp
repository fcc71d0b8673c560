#include "opmap/lower/convert.hpp"
#include "support/graphs.hpp"

namespace search {

using namespace opmap::ops;
namespace detail = opmap::detail;

// These routes compute nonsense: only the search is tested.

int builds = 0;

template <class... To>
Replacement chain(detail::BuilderBase& base, const AnyNode& node) {
  ++builds;
  Builder<opmap::AnyOp> b(base);
  Value x = node.input(0);
  ((x = b(To{}, x)), ...);
  return x;
}

template <class... To>
void add_pattern(detail::TargetTable& table, detail::OpId from) {
  const detail::RuleInfo info{"Chain", Accuracy::rounding, opmap::Step::decomposed};
  table.ops[from].patterns[detail::target_tier].push_back(
      {info, from, &chain<To...>, false, detail::ids_in<OpSet<To...>>});
}

/// Each op becomes two of any other.
template <class... Op>
detail::TargetTable clique() {
  detail::TargetTable table;
  for (const detail::OpId from : {detail::op_id<Op>...}) (add_pattern<Op, Op>(table, from), ...);
  return table;
}

std::string outcome(Graph<> source, const detail::TargetTable& table) {
  builds = 0;
  const auto module = detail::take_module(std::move(source));
  const opmap::Report report = detail::convert_module(*module, table, {.simplify = false});
  return report.refusals.empty() ? detail::show_op_counts(report.ops_after) : report.refusals[0].text;
}

TEST_CASE("circles of routes are searched in polynomial time") {
  detail::TargetTable table = clique<Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Asinh, Acosh>();
  const std::string refusal = outcome(unary(Sin{}, {2}), table);
  CHECK_THAT(refusal, ContainsSubstring("not in the target's op set") && !ContainsSubstring("stopped"));
  CHECK(refusal.size() < 600);
  CHECK(builds < 1000);

  table.ops[detail::op_id<Hardmax>].is_supported = true;
  add_pattern<Hardmax>(table, detail::op_id<Acosh>);
  CHECK(outcome(unary(Sin{}, {2}), table) == "2 nodes: Hardmax 2");
  CHECK(builds < 1000);
}

TEST_CASE("a failure that was due to a circle is forgotten") {
  // Within Cos, Tan fails, since it needs Cos. Beside it, it does not.
  detail::TargetTable table;
  table.ops[detail::op_id<Hardmax>].is_supported = true;
  add_pattern<Cos, Tan>(table, detail::op_id<Sin>);
  add_pattern<Tan>(table, detail::op_id<Cos>);
  add_pattern<Hardmax, Hardmax>(table, detail::op_id<Cos>);
  add_pattern<Cos>(table, detail::op_id<Tan>);
  CHECK(outcome(unary(Sin{}, {2}), table) == "4 nodes: Hardmax 4");
}

TEST_CASE("like nodes are priced once") {
  detail::TargetTable table;
  table.ops[detail::op_id<Hardmax>].is_supported = true;
  add_pattern<Hardmax, Hardmax>(table, detail::op_id<Sin>);
  add_pattern<Hardmax>(table, detail::op_id<Sin>);
  const auto g = graph<f32>({2}, [](GraphBuilder<>& b, Value x) {
    for (int k = 0; k < 100; ++k) x = b(Sin{}, x);
    return x;
  });
  CHECK(outcome(g, table) == "100 nodes: Hardmax 100");
  CHECK(builds < 110);
}

struct Strict {
  using op_set = OpSet<Add, Det, Gelu, MaxPool, Pow, Cast, Transpose>;
  static constexpr auto limits = limit::all(limit::static_shapes, limit::rank(0, 3), limit::size(std::nullopt, 1, 64));
};

}  // namespace search

namespace opmap {
using search::Strict;
// clang-format off
template <> struct Support<ops::Add, Strict> { static constexpr auto limits = limit::all(limit::no_broadcasting, limit::aligned<"A">(-1, 2)); };
template <> struct Support<ops::Det, Strict> { static constexpr bool plugin = true; };
template <> struct Support<ops::Gelu, Strict> { static constexpr auto limits = limit::one_of<&ops::Gelu::approximate>("tanh"); };
template <> struct Support<ops::Pow, Strict> { static constexpr auto limits = limit::values<"Y">(1, 4); };
template <> struct Support<ops::MaxPool, Strict> {
  static constexpr auto limits = limit::all(limit::unused<"Indices">, limit::one_of<&ops::MaxPool::strides>(1, 2, std::nullopt));
};
template <> struct Support<ops::Transpose, Strict> {
  static constexpr auto limits = limit::dtype({i32, f16});
  static constexpr Cost cost{1, {{i32, 5}}};
};
// clang-format on
}  // namespace opmap

namespace search {

TEST_CASE("a target in C++ has limits of its own, costs by dtype and plugins") {
  const auto said = [](const Graph<>& source) {
    const auto conversion = opmap::convert<Strict>(source, {.simplify = false});
    return conversion ? structure(conversion.value()) : conversion.report().obstacles.at(0).limit;
  };
  CHECK(said(binary(Add{}, {2}, {2})) == "y = Add(x, u)");
  CHECK(said(binary(Add{}, {3}, {3})) == "axis -1 of 'A' must be a multiple of 2");
  CHECK(said(binary(Add{}, {2}, {})) == "no input may be broadcast");
  CHECK(said(unary(Gelu{.approximate = "tanh"}, {sym("n"), 2, 2})) == "'X' must have a static shape");
  CHECK(said(unary(Gelu{.approximate = "tanh"}, {1, 1, 2, 2})) == "the rank of 'X' must be from 0 to 3");
  CHECK(said(unary(Gelu{.approximate = "tanh"}, {65, 2, 2})) == "each axis of 'X' must be from 1 to 64");
  CHECK(said(unary(Det{}, {sym("n"), 65, 2, 2})) == "y = Det(x)");
  CHECK(said(unary(Gelu{}, {2})) == "approximate must be tanh");
  CHECK(said(unary(Pow{}, {2}, 0.3)) == "'Y' must be a constant whose elements are from 1 to 4");
  CHECK(said(unary(MaxPool{.kernel_shape = {2}, .strides = Ints{3}}, {1, 1, 8})) ==
        "strides must be 1 or 2 or left out");
  CHECK(said(unary<u8>(Transpose{}, {2, 3})) == "y = Cast<to=u8>(Transpose(Cast<to=f16>(x)))");
  CHECK(opmap::convert<Strict>(unary(Det{}, {2, 2})).report().fates.at(0).fate == "plugin");
}

}  // namespace search
