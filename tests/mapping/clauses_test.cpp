#include "phone.hpp"

namespace clauses {

template <class From>
using OnPhone = opmap::Mapping<From, Phone>;

TEST_CASE("an attribute becomes an input, and inputs change places") {
  CHECK(structure(on_phone(unary(ops::Transpose{.perm = Ints{1, 2, 0}}, {2, 3, 4}))) == "y = Transpose(x, [1,2,0])");
  CHECK(structure(on_phone(unary(ops::Gather{.axis = 1}, {2, 4}, Ints{3, 0}))) == "y = Gather(x, 1, [3,0])");
  CHECK(structure(on_phone(binary(ops::Less{}, {3}, {2, 1}))) == "y = Greater(u, x)");
  CHECK_THAT(unary(ops::Slice{}, {4, 4}, Ints{1}, Ints{3}, Ints{1}),
             DoesNotFire<OnPhone<ops::Slice>>("'axes' must be omitted"));
}

TEST_CASE("a word becomes an enum, which prints by name") {
  const auto padding = [](const char* mode) { return unary(ops::Pad{.mode = mode}, {4}, Ints{1, 2}); };
  CHECK(structure(on_phone(padding("reflect"))) == "y = Pad<mode=mirror>(x, [1,2])");
  CHECK_THAT(padding("edge"), DoesNotFire<OnPhone<ops::Pad>>("mode must be constant or reflect, but is edge"));
}

TEST_CASE("the elements of a list become inherited attributes") {
  const auto conv = [](const Ints& strides, const Ints& filter) {
    opmap::Shape image(filter.size(), 6);
    image[1] = 1;
    return unary(ops::Conv{.strides = strides}, image, weights(filter));
  };
  CHECK_THAT(structure(on_phone(conv({2, 3}, {5, 1, 2, 2}))),
             ContainsSubstring("Conv2d<stride_h=2, stride_w=3, filters=5>"));
  CHECK_THAT(conv({1, 1, 2}, {5, 1, 2, 2, 2}), DoesNotFire<OnPhone<ops::Conv>>("strides has 3 values, not 2"));
}

struct SquarePool : mobile::Window {
  int size = 1;
  static constexpr Schema schema{.domain = "acme", .name = "SquarePool", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) {
    Window::attributes(visit);
    visit("size", &SquarePool::size);
  }
};

struct Scale {
  float factor = 1;
  static constexpr Schema schema{.domain = "acme", .name = "Scale", .inputs = {"x"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("factor", &Scale::factor); }
};

using Noise = mobile::Plain<"Noise", "like">;

struct Picky {
  using op_set = OpSet<SquarePool, Scale, Noise, mobile::Add>;
};

inline constexpr auto half_of_alpha = [](Node<ops::LeakyRelu> node) { return node->alpha / 2; };

}  // namespace clauses

template <>
struct opmap::Decomposition<clauses::Scale> {
  using emits = OpSet<ops::LeakyRelu>;
  static Replacement apply(Builder<emits>& b, Node<clauses::Scale> node) {
    return b(ops::LeakyRelu{.alpha = 2 * node->factor}, node.input(0));
  }
};

// clang-format off
template <> struct opmap::Mapping<ops::MaxPool, clauses::Picky>
    : mobile::MapWindow<ops::MaxPool, clauses::SquarePool, Default<&ops::MaxPool::dilations>, Ignore<&ops::MaxPool::storage_order>,
                        FromElement<&ops::MaxPool::kernel_shape, 0, &clauses::SquarePool::size>,
                        FromElement<&ops::MaxPool::kernel_shape, 1, &clauses::SquarePool::size>> {};
template <> struct opmap::Mapping<ops::LeakyRelu, clauses::Picky>
    : MapTo<clauses::Scale, Computed<&clauses::Scale::factor, clauses::half_of_alpha, &ops::LeakyRelu::alpha>> {};
template <> struct opmap::Mapping<ops::Add, clauses::Picky> : MapTo<mobile::Add, Default<&mobile::Add::activation>> {};
template <> struct opmap::Mapping<ops::RandomUniformLike, clauses::Picky>
    : MapTo<clauses::Noise, Default<&ops::RandomUniformLike::dtype>, Default<&ops::RandomUniformLike::high>,
            Default<&ops::RandomUniformLike::low>, Default<&ops::RandomUniformLike::seed>> {};

template <> struct opmap::Support<clauses::SquarePool, clauses::Picky> {
  static constexpr auto steps = limit::all(limit::range<&clauses::SquarePool::stride_h>(1, 2), limit::range<&clauses::SquarePool::stride_w>(1, 2));
  static constexpr auto limits = limit::all(steps, limit::all(limit::one_of<&clauses::SquarePool::padding>(mobile::Padding::valid)));
};
template <> struct opmap::Support<mobile::Add, clauses::Picky> { static constexpr Limit limits = limit::no_broadcasting; };
// clang-format on

namespace clauses {

TEST_CASE("a refusal starts with the reason of the target's own mapping") {
  const auto pool = [](const Ints& window, std::int64_t stride, std::int64_t pad) {
    return refusal_of<Picky>(
        unary(ops::MaxPool{.kernel_shape = window, .pads = Ints(4, pad), .strides = Ints(2, stride)}, {1, 1, 9, 9}));
  };
  const std::string start = "it is not in the target's op set; MaxPoolToSquarePool: ";
  CHECK(pool({3, 3}, 2, 0) == "it converts");
  CHECK(pool({3, 2}, 1, 0).starts_with(start + "kernel_shape is [3,2], but there is one size;"));
  CHECK(pool({3, 3}, 3, 0)
            .starts_with(start + "it needs acme::SquarePool (stride_h must be from 1 to 2, but it has 3);"));
  CHECK(pool({3, 3}, 1, 1).starts_with(start + "it needs acme::SquarePool (padding must be valid, but it has same);"));
}

TEST_CASE("an attribute is computed") {
  using Halving = opmap::Mapping<ops::LeakyRelu, Picky>;
  CHECK_THAT(unary(ops::LeakyRelu{.alpha = 0.5}, {4}), RewritesTo<Halving>("y = Scale<factor=0.25>(x)"));
}

TEST_CASE("an op that a MapTo reaches inherits its traits") {
  CHECK_THAT(refusal_of<Picky>(binary(ops::Add{}, {2, 3}, {3})), ContainsSubstring("no input may be broadcast"));
  const auto two_draws = graph<f32>(
      {4}, [](auto& b, Value x) { return b.term(ops::RandomUniformLike{}, x) + b(ops::RandomUniformLike{}, x); });
  CHECK(structure(opmap::convert<Picky>(two_draws).value()) == "y = Add(Noise(x), Noise(x))");

  const Graph<> turned = on_phone(unary(ops::Transpose{}, {2, 3}));
  CHECK(query::work_of(turned.nodes()[0]) == opmap::Work::permutes);
  CHECK(query::keeps_quantization(turned.nodes()[0]));
}

}  // namespace clauses

namespace shared_ops {

struct Combine {
  int kind = 0;
  static constexpr Schema schema{.domain = "acme", .name = "Combine", .inputs = {"a", "b"}, .outputs = {"y"}};
  static constexpr void attributes(auto visit) { visit("kind", &Combine::kind); }
};

struct Sparing {
  using op_set = OpSet<Combine, clauses::Scale>;
};

inline std::int64_t kind_of(const AnyNode& node) { return node.is<ops::Add>() ? 1 : 2; }

using ToCombine = MapTo<Combine, Computed<&Combine::kind, kind_of>>;

}  // namespace shared_ops

// clang-format off
template <> struct opmap::Mapping<ops::Add, shared_ops::Sparing> : shared_ops::ToCombine {};
template <> struct opmap::Mapping<ops::Mul, shared_ops::Sparing> : shared_ops::ToCombine {};
template <> struct opmap::Mapping<ops::HardSigmoid, shared_ops::Sparing>
    : MapTo<clauses::Scale, Rename<&ops::HardSigmoid::alpha, &clauses::Scale::factor>,
            Rename<&ops::HardSigmoid::beta, &clauses::Scale::factor>> {};
// clang-format on

namespace shared_ops {

TEST_CASE("a computed attribute tells which of two source ops a node stands for") {
  for (const Graph<>& source : {binary(ops::Add{}, {3}, {3}), binary(ops::Mul{}, {3}, {3})}) {
    const Graph<> mapped = opmap::convert<Sparing>(source).value();
    CHECK(query::reference_of(mapped.nodes()[0])->nodes()[0].op_name() == source.nodes()[0].op_name());
  }
}

TEST_CASE("two attributes that become one must agree") {
  CHECK_THAT(unary(ops::HardSigmoid{.alpha = 0.25F, .beta = 0.5F}, {3}),
             (DoesNotFire<opmap::Mapping<ops::HardSigmoid, Sparing>>("alpha is 0.25, but there is one factor")));
}

}  // namespace shared_ops
