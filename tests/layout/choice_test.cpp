#include <algorithm>
#include <limits>

#include "opmap/eval/evaluate.hpp"
#include "opmap/layout/detail/min_cut.hpp"
#include "opmap/lower/convert.hpp"
#include "support/graphs.hpp"

namespace lasting {

struct Pool {
  Ints window{};
  static constexpr Schema schema{
      .domain = "lasting", .name = "Pool", .inputs = {{"x", layout::nhwc}}, .outputs = {{"y", layout::nhwc}}};
  static constexpr void attributes(auto visit) { visit("window", &Pool::window); }
};

struct Device {
  using op_set = OpSet<Pool, ops::Transpose, ops::LRN, ops::Tanh, ops::Add, ops::Concat, ops::ReduceMax, ops::Softmax,
                       ops::MatMul, ops::If>;
};

}  // namespace lasting

template <>
struct opmap::Mapping<ops::MaxPool, lasting::Device>
    : MapTo<lasting::Pool, Rename<&ops::MaxPool::kernel_shape, &lasting::Pool::window>,
            Default<&ops::MaxPool::auto_pad>, Default<&ops::MaxPool::pads>, Default<&ops::MaxPool::strides>,
            Default<&ops::MaxPool::storage_order>, Default<&ops::MaxPool::ceil_mode>,
            Default<&ops::MaxPool::dilations>> {};

template <>
struct opmap::Support<ops::Softmax, lasting::Device> {
  static constexpr auto limits = limit::one_of<&ops::Softmax::axis>(3);
};

namespace lasting {
namespace {

using opmap::detail::Draws;
using opmap::detail::layouts::MinCut;

std::size_t below(Draws& draws, std::size_t end) { return static_cast<std::size_t>(draws.unit() * double(end)); }

struct Group {
  std::vector<std::size_t> members;
  std::int64_t cost;
};

/// Bit k of `sides` is the side of vertex k.
std::int64_t cost_of(const std::vector<Group>& groups, std::size_t sides) {
  std::int64_t sum = 0;
  for (const Group& group : groups) {
    const auto differs = [&](std::size_t member) {
      return ((sides >> member) & 1U) != ((sides >> group.members[0]) & 1U);
    };
    if (std::any_of(group.members.begin(), group.members.end(), differs)) sum += group.cost;
  }
  return sum;
}

std::int64_t least_cost(const std::vector<Group>& groups, std::size_t vertices) {
  std::int64_t least = std::numeric_limits<std::int64_t>::max();
  for (std::size_t sides = 2; sides >> vertices == 0; sides += 4) least = std::min(least, cost_of(groups, sides));
  return least;
}

TEST_CASE("the minimum cut is as cheap as the best of all choices") {
  constexpr std::size_t vertices = 10;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    Draws draws(seed);
    MinCut cut;
    for (std::size_t k = 2; k < vertices; ++k) cut.add_vertex();
    std::vector<Group> groups(4 + below(draws, 20));
    for (Group& group : groups) {
      group = {std::vector<std::size_t>(2 + below(draws, 3)), static_cast<std::int64_t>(1 + below(draws, 20))};
      for (std::size_t& member : group.members) member = below(draws, vertices);
      cut.add_group(group.members, group.cost);
    }
    const std::vector<bool> chosen = std::move(cut).solve();
    std::size_t sides = 0;
    for (std::size_t k = 0; k < vertices; ++k) sides |= std::size_t{chosen[k]} << k;
    CAPTURE(seed);
    CHECK(sides % 4 == 2);
    CHECK(cost_of(groups, sides) == least_cost(groups, vertices));
  }
}

TEST_CASE("a long chain with many weak ties to one side is cut at once") {
  constexpr std::size_t length = 100'000;
  for (const std::size_t weak : {0U, 1U}) {
    MinCut cut;
    std::size_t last = 1 - weak;
    for (std::size_t k = 0; k < length; ++k) {
      const std::size_t vertex = cut.add_vertex();
      cut.add_group({last, vertex}, 2 * length);
      cut.add_group({last = vertex, weak}, 1);
    }
    const std::vector<bool> sides = std::move(cut).solve();
    CHECK(sides[last] == (weak == 0));
  }
}

const ops::MaxPool pool{.kernel_shape = {1, 1}};

std::int64_t elements_in(Value value) {
  return static_cast<std::int64_t>(opmap::element_count(*static_sizes(value.shape())));
}

/// A random graph, and for each of its values a group of those who write and read it.
struct RandomNet {
  GraphBuilder<> b;
  Values values{b.input("x", f32, {2, 2, 3, 4})};
  std::vector<Group> groups{{{0}, 48}};
  std::size_t vertices = 2;

  void add_node(Draws& draws) {
    const std::size_t kind = below(draws, 7);
    const std::size_t first = values.size() - 1 - below(draws, std::min<std::size_t>(values.size(), 3));
    const Value x = values[first];
    std::size_t second = below(draws, values.size());
    if (values[second].dim(kind == 3 ? 1 : 3) != x.dim(kind == 3 ? 1 : 3)) second = first;
    values.push_back(kind < 2    ? b(pool, x)
                     : kind == 2 ? b(ops::LRN{.size = 1}, x)
                     : kind == 3 ? b(ops::Add{}, x, values[second])
                     : kind == 4 ? b(ops::Concat{1}, x, values[second])
                     : kind == 5 ? b(ops::ReduceMax{}, x, Ints{3})
                                 : b(ops::Tanh{}, x));
    const std::size_t vertex = kind < 2 ? 1 : kind == 2 ? 0 : vertices++;
    groups[first].members.push_back(vertex);
    if (kind == 3 || kind == 4) groups[second].members.push_back(vertex);
    groups.push_back({{vertex}, elements_in(values.back())});
  }

  Graph<> finish() {
    for (std::size_t k = 0; k < values.size(); ++k) {
      if (values[k].use_count() > 0) continue;
      b.output("y" + std::to_string(k), values[k]);
      groups[k].members.push_back(0);
    }
    return b.finish();
  }
};

TEST_CASE("no other choice of layouts transposes fewer elements") {
  for (std::uint64_t seed = 0; seed < 60; ++seed) {
    Draws draws(seed);
    RandomNet net;
    for (int k = 0; k < 12; ++k) net.add_node(draws);
    const Graph<> source = net.finish();
    const Graph<> result = opmap::convert<Device>(source, {.simplify = false}).value();
    std::int64_t transposed = 0;
    for (const AnyNode& node : result.nodes()) transposed += node.is<ops::Transpose>() ? elements_in(node.output()) : 0;
    INFO(structure(result));
    CHECK(transposed == least_cost(net.groups, net.vertices));
    const std::vector<Tensor> x = generate_inputs(source);
    CHECK(evaluate(result, x) == evaluate(source, x));
  }
}

std::string laid_out(Value (*build)(GraphBuilder<>& b, Value x), const opmap::ConvertOptions& options = {}) {
  const Graph<> source = graph<f32>({2, 3, 3, 3}, build);
  opmap::ConvertOptions unsimplified = options;
  unsimplified.simplify = false;
  const Graph<> result = opmap::convert<Device>(source, unsimplified).value();
  CHECK_THAT(result, ComputesTheSameAs(source));
  std::string text = structure(result);
  for (const auto& [spelt, brief] : {std::pair("Transpose<perm=[0,2,3,1]>", "Last"),
                                     {"Transpose<perm=[0,3,1,2]>", "First"},
                                     {"<window=[1,1]>", ""}}) {
    for (std::size_t at = 0; (at = text.find(spelt)) != std::string::npos;)
      text.replace(at, std::string_view(spelt).size(), brief);
  }
  return text;
}

TEST_CASE("the model's own Transposes cancel against the conversions") {
  CHECK(laid_out([](GraphBuilder<>& b, Value x) {
          const Value y = b(ops::Transpose{Ints{0, 2, 3, 1}}, b(ops::Tanh{}, b(pool, x)));
          const Value mixed = b(ops::Transpose{Ints{0, 3, 1, 2}}, b(ops::MatMul{}, y, generate_tensor(f32, {3, 3})));
          return b(pool, b(ops::Add{}, mixed, x));
        }) == "t0 = Last(x); y = First(Pool(Add(MatMul(Tanh(Pool(t0)), f32[3,3]), t0)))");
  CHECK(laid_out([](GraphBuilder<>& b, Value x) {
          return b(ops::Transpose{Ints{0, 1, 3, 2}}, b(ops::Tanh{}, b(pool, x)));
        }) == "y = Transpose<perm=[0,3,2,1]>(Tanh(Pool(Last(x))))");
}

TEST_CASE("a node moves only where the target takes the result, and follows its input where that costs nothing") {
  CHECK(laid_out([](GraphBuilder<>& b, Value x) { return b(pool, b(ops::Softmax{}, b(pool, x))); }) ==
        "y = First(Pool(Last(Softmax(First(Pool(Last(x)))))))");
  const auto around = [](GraphBuilder<>& b, Value x) { return b(ops::Tanh{}, b(pool, b(ops::Tanh{}, x))); };
  CHECK(laid_out(around) == "y = First(Tanh(Pool(Last(Tanh(x)))))");
  CHECK(laid_out(around, {.rules = {.skipped = {"ChooseLayout"}}}) == "y = Tanh(First(Pool(Last(Tanh(x)))))");
}

TEST_CASE("each subgraph gets a choice of its own") {
  const Graph<> source = graph([](GraphBuilder<>& b) {
    const Value x = b.input("x", f32, {2, 3, 3, 3});
    const auto branch = b.body([&](Builder<opmap::AnyOp>& in) { return in(pool, in(ops::Tanh{}, in(pool, x))); });
    return b(ops::If{}, b.input("c", boolean, {}), branch, branch);
  });
  const auto conversion = opmap::convert<Device>(source, {.simplify = false});
  CHECK(conversion.report().ops_after.at("Transpose") == 4);
  CHECK_THAT(Graph<>(conversion.value()), ComputesTheSameAs(source));
}

}  // namespace
}  // namespace lasting
