// Random graphs on symbolic sizes, run at small sizes: whatever their types claim must come true.

#include <array>
#include <limits>
#include <random>

#include "infer/claims.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;

namespace {

class RandomGraph {
 public:
  explicit RandomGraph(unsigned seed) : random_(seed) {
    tensors_.push_back(b_.input("x", f32, {Dim::symbol("a"), Dim::symbol("b"), Dim::symbol("c")}));
    for (int k = 0; k < 3; ++k) {
      try {
        tensors_.push_back(tensor());
      } catch (const Error&) {
        break;  // no input fits it
      }
    }
    for (const Value value : tensors_) b_.output(cat("y", value.id()), value);
  }

  [[nodiscard]] Graph<> finish() const { return b_.finish(); }

 private:
  std::int64_t between(int low, int high) {
    return low + static_cast<std::int64_t>(random_() % static_cast<unsigned>(high - low + 1));
  }
  Value any_tensor() { return tensors_[random_() % tensors_.size()]; }

  /// A list of one integer.
  Value number(int depth = 2) {
    const std::int64_t choice = between(0, depth == 0 ? 2 : 13);
    if (choice == 0) return b_.constant(Tensor::list({between(-3, 4)}));
    if (choice < 3 || choice > 11) {
      const Value shape = b_(ops::Shape{}, any_tensor());
      return b_(ops::Gather{}, shape, Ints{between(-3, 2)});
    }
    const Value x = number(depth - 1);
    const Value y = number(depth - 1);
    switch (choice) {
      case 3: return b_(ops::Add{}, x, y);
      case 4: return b_(ops::Sub{}, x, y);
      case 5: return b_(ops::Mul{}, x, y);
      case 6: return b_(ops::Div{}, x, y);
      case 7: return b_(ops::Mod{.fmod = between(0, 1)}, x, y);
      case 8: return b_(ops::Min{}, x, y);
      case 9: return b_(ops::Where{}, b_(ops::Equal{}, x, y), 1, x);
      case 10: return b_(ops::Where{}, b_(ops::Less{}, x, y), y, -1);
      default: return b_(ops::Cast{.to = i64}, b_(ops::Cast{.to = u8}, x));
    }
  }

  Value numbers(int count, int depth) {
    Values parts;
    for (int k = 0; k < count; ++k)
      parts.push_back(between(0, 5) == 0 ? b_.constant(Tensor::list({-1})) : number(depth));
    return b_(ops::Concat{.axis = 0}, parts);
  }

  Value tensor() {
    const Value x = any_tensor();
    const Value y = any_tensor();
    const Ints axis{between(-3, 2)};
    const Ints kernel{between(1, 3)};
    const Ints strides{between(1, 3)};
    const Ints pads{between(0, 1), between(0, 1)};
    switch (between(0, 11)) {
      case 0:
      case 1: return b_(ops::Reshape{.allowzero = between(0, 2) / 2}, x, numbers(3, static_cast<int>(between(0, 1))));
      case 2:
      case 3: {
        const Values ends{number(), number()};
        return b_(ops::Slice{}, x, ends, axis, Ints{between(0, 1) == 0 ? strides[0] : -strides[0]});
      }
      case 4: return b_(ops::Expand{}, x, numbers(1, 2));
      case 5: return b_(ops::Pad{}, x, numbers(2, 1), none, axis);
      case 6: return b_(ops::Concat{.axis = axis[0]}, x, y);
      case 7: return b_(ops::Add{}, x, b_(ops::Transpose{}, y));
      case 8: return b_(ops::MatMul{}, x, y);
      case 9:
        return b_(ops::MaxPool{.kernel_shape = kernel, .pads = pads, .strides = strides, .ceil_mode = between(0, 1)},
                  x);
      case 10: return b_(ops::Conv{.pads = pads, .strides = strides}, x, y);
      default: {
        Values bounds;
        for (const int depth : {1, 2, 0}) bounds.push_back(b_(ops::Squeeze{}, number(depth)));
        return b_(ops::Cast{.to = f32}, b_(ops::Unsqueeze{}, b_(ops::Range{}, bounds), Ints{0, 1}));
      }
    }
  }

  std::mt19937 random_;
  GraphBuilder<> b_;
  Values tensors_;
};

/// A node of any op, with inputs of fitting dtypes, and with sizes, constants and attributes as in a corrupt file.
class WildNode {
 public:
  explicit WildNode(unsigned seed) : random_(seed) {}

  /// Throws Error if the rule refuses it.
  std::vector<Type> result_types(const detail::OpDescriptor& row) {
    detail::Module module;
    const std::shared_ptr<void> op = detail::default_op(row);
    for (const detail::Field& field : detail::fields_of(row, op.get())) scramble(field);
    detail::NewNode made{.descriptor = &row, .op = op, .outputs = std::vector(row.schema->outputs.size(), true)};
    const std::size_t rank = random_() % 5;
    for (const Port& port : row.schema->inputs) {
      const bool omitted = port.arity == Port::Arity::optional && random_() % 2 == 0;
      made.inputs.push_back(omitted ? detail::no_value : input(module.main, port, rank));
      if (port.repeats()) made.inputs.push_back(input(module.main, port, rank));
    }
    const detail::NodeId id = module.main.add_node(std::move(made));
    std::vector<Type> types = detail::result_types(module.main, id);
    detail::normalize_node(module.main, id);
    return types;
  }

 private:
  std::int64_t integer() {
    using Limits = std::numeric_limits<std::int64_t>;
    constexpr std::array<std::int64_t, 6> wild{Limits::min(), Limits::max(), -Limits::max(), 1LL << 31, 1LL << 39, 65};
    return random_() % 6 == 0 ? wild[random_() % wild.size()] : static_cast<std::int64_t>(random_() % 6) - 2;
  }

  Ints integers(std::size_t count) {
    Ints values(count);
    for (std::int64_t& value : values) value = integer();
    return values;
  }

  void scramble(const detail::Field& field) {
    if (field.codec->is_dtype) return field.codec->set(field.member, std::int64_t{random_() % 2 == 0 ? 1 : 7});
    if (!field.required && random_() % 3 != 0) return;
    if (field.codec->kind == AttributeKind::integer) field.codec->set(field.member, integer());
    if (field.codec->kind == AttributeKind::integers) field.codec->set(field.member, integers(random_() % 4));
  }

  detail::ValueId input(detail::Store& store, const Port& port, std::size_t usual_rank) {
    DType dtype = DType::unknown;
    for (const DType option : {u8, boolean, i32, f32, i64})
      dtype = port.types.tensors.contains(option) ? option : dtype;
    const std::size_t rank = random_() % 2 == 0 ? usual_rank : random_() % 3;
    if (dtype != DType::unknown && random_() % 2 == 0) {
      Ints sizes(rank);
      for (std::int64_t& size : sizes) size = static_cast<std::int64_t>(random_() % 4);
      return store.add_constant(Tensor::of(dtype, sizes, integers(opmap::element_count(sizes))));
    }
    Type type(dtype, {});
    for (const std::int64_t size : integers(rank)) type.shape->push_back(size < 0 ? Dim::symbol(cat("n", size)) : size);
    if (random_() % 8 == 0) type.shape.reset();
    if (port.types.tensors.empty()) type.kind = Type::Kind::sequence;
    return store.add_input({.declared = type});
  }

  std::mt19937 random_;
};

}  // namespace

TEST_CASE("wild attributes and constants give an Error or sizes that can be") {
  WildNode wild(4);
  int accepted = 0;
  for (detail::OpId id = 0; id <= detail::op_id<ops::Xor>; ++id) {
    const detail::OpDescriptor& row = detail::standard_descriptor(id);
    for (int trial = 0; trial < 150; ++trial) {
      try {
        for (const Type& type : wild.result_types(row)) {
          for (const Dim& size : type.shape.value_or(Shape())) {
            if (size.is_unknown() || provably_at_most(size, -1)) FAIL(cat(row.schema->name, " gives ", type));
          }
        }
        ++accepted;
      } catch (const Error& error) {
        if (!std::string_view(error.what()).starts_with(row.schema->name)) FAIL(error.what());
      }
    }
  }
  CHECK(accepted > 10000);
}

TEST_CASE("every claimed size and content is true at every size, 0 and 1 included") {
  int runs = 0;
  for (unsigned seed = 0; seed < 600; ++seed) {
    const Graph<> graph = RandomGraph(seed).finish();
    for (std::int64_t k = 0; k < 27; ++k) {
      const Ints sizes{k % 3, (k / 3 % 3) * (k / 3 % 3), (k / 9) * (k / 9 + 1) / 2};
      const std::vector<double> ones(opmap::element_count(sizes), 1);
      const auto broken = tests::broken_claims(graph, {Tensor::of(f32, sizes, ones)});
      if (broken && !broken->empty()) FAIL(cat("seed ", seed, " at ", sizes, ": ", broken->front()));
      runs += broken ? 1 : 0;
    }
  }
  CHECK(runs > 2000);
}
