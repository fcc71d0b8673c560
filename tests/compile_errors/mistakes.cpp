// A sound program. Each MISTAKE_ macro puts one mistake into it.

#include "opmap/dsl.hpp"
#include "opmap/lower/covers.hpp"

using namespace opmap::dsl;

struct Leak {
  float slope = 0;
#ifdef MISTAKE_unvisited_member
  float offset = 0;
#endif
  static constexpr Schema schema{.domain = "acme", .name = "Leak", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("slope", &Leak::slope); }
};

struct Square {
  static constexpr auto pattern = is<ops::Pow>(var<"x">, scalar(2));
#ifdef MISTAKE_missing_from_emits
  using emits = OpSet<ops::Add>;
#else
  using emits = OpSet<ops::Mul>;
#endif
  static Replacement apply(Builder<emits>& b, const auto& match) {
#ifdef MISTAKE_misspelt_capture
    return b(ops::Mul{}, get<"x">(match), get<"ex">(match));
#else
    return b(ops::Mul{}, get<"x">(match), get<"x">(match));
#endif
  }
};

struct Cube {
  using emits = OpSet<ops::Mul, ops::Exp>;
  static auto twice(const opmap::Term<OpSet<ops::Add>>& x) { return x + x; }
  static Replacement apply(Builder<emits>& b, Node<ops::Pow> power) {
    const auto x = b.term(power.input(0));
#if defined(MISTAKE_term_outside_emits)
    return x * tanh(x);
#elif defined(MISTAKE_helper_outside_emits)
    return twice(x);
#else
    return x * x * x;
#endif
  }
};

struct Npu {
  using op_set = OpSet<Leak, ops::Mul>;
  using fusions = Rules<Square>;
#if defined(MISTAKE_misspelt_rules)
  using rule = Rules<Square>;
#elif defined(MISTAKE_misspelt_limits)
  static constexpr auto limit = opmap::limit::dtype({f32});
#elif defined(MISTAKE_limits_not_static)
  Limit limits = limit::dtype({f32});
#endif
};

#if defined(MISTAKE_misspelt_support)
template <>
struct opmap::Support<ops::Mul, Npu> {
  static constexpr double cost = 2;
  static constexpr auto limit = opmap::limit::dtype({f32});
};
#elif defined(MISTAKE_unknown_support)
template <>
struct opmap::Support<ops::Mul, Npu> {
  static constexpr auto dtypes = limit::dtype({f32});
};
#endif

template <>
struct opmap::Mapping<ops::LeakyRelu, Npu>
#if defined(MISTAKE_misspelt_attribute)
    : MapTo<Leak, Rename<&ops::LeakyRelu::alpah, &Leak::slope>> {
};
#elif defined(MISTAKE_unmapped_attribute)
    : MapTo<Leak, Default<&Leak::slope>> {
};
#elif defined(MISTAKE_unset_attribute)
    : MapTo<Leak, Default<&ops::LeakyRelu::alpha>> {
};
#else
    : MapTo<Leak, Rename<&ops::LeakyRelu::alpha, &Leak::slope>> {
};
#endif

#ifdef MISTAKE_misspelt_port
template <>
struct opmap::Support<Leak, Npu> {
  static constexpr auto limits = limit::constant<"w">;
};
#endif

static_assert(opmap::valid<Npu>);

#ifdef MISTAKE_late_specialization
template <>
struct opmap::Mapping<ops::Relu, Npu> : MapTo<Leak, Set<&Leak::slope, 0>> {};
#endif

#ifdef MISTAKE_not_covered
static_assert(opmap::covers<Npu, ops::Neg, ops::LSTM>);
#else
static_assert(opmap::covers<Npu, ops::Neg, ops::LeakyRelu>);
#endif

void run(const opmap::Graph<Npu::op_set>& graph) {
  for (const auto& node : graph.nodes()) {
#ifdef MISTAKE_missing_overload
    node.visit([](Node<Leak>) {});
#else
    node.visit([](Node<Leak>) {}, [](Node<ops::Mul>) {});
#endif
  }
}
