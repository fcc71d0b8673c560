#include <regex>
#include <sstream>
#include <string>
#include <vector>

#include "opmap/core/parse_dim.hpp"
#include "opmap/graph/shape_guards.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"
#include "support/catch.hpp"

using namespace opmap;
using detail::cat;

namespace {

Shape parse_shape(const std::string& text) {
  Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, ',');) shape.push_back(parse_dim(size));
  return shape;
}

struct Case {
  std::string op;
  /// "[n,3]" is an f32 tensor, "i[2]" an i64 one, "?" one of unknown rank, "_" a gap; "{n,-1}" is a list of i64 with
  /// these contents, "(n)" such a scalar, and "f{2}" a constant list of f32, counted in tenths.
  std::string inputs;
  Attributes attributes;
  std::string expected;
  std::size_t outputs = 1;
};

detail::ValueId add_input(detail::Store& store, const std::string& word) {
  if (word == "_") return detail::no_value;
  if (word == "?") return store.add_input({.declared = Type(f32)});
  const std::size_t open = word.find_first_of("[{(");
  const Shape dims = parse_shape(word.substr(open + 1, word.size() - open - 2));
  if (word[open] == '[') return store.add_input({.declared = Type(open == 0 ? f32 : i64, dims)});
  if (open != 0) {
    std::vector<double> values;
    for (const Dim& tenths : dims) values.push_back(static_cast<double>(*tenths.constant()) / 10);
    return store.add_constant(Tensor::of(f32, {static_cast<std::int64_t>(values.size())}, values));
  }
  Type type(i64, word[0] == '(' ? Shape() : Shape{dims.size()});
  if (const auto values = static_sizes(dims))
    return store.add_constant(Tensor::of(i64, *static_sizes(*type.shape), *values));
  type.contents = dims;
  return store.add_input({.declared = type});
}

AnyNode add_node(detail::Module& module, const Case& test) {
  const detail::OpDescriptor* row = detail::find_standard_descriptor(test.op);
  detail::NewNode made{
      .descriptor = row, .op = detail::make_op(*row, test.attributes), .outputs = std::vector(test.outputs, true)};
  std::istringstream words(test.inputs);
  for (std::string word; words >> word;) made.inputs.push_back(add_input(module.main, word));
  const detail::NodeId id = module.main.add_node(std::move(made));
  detail::infer_node(module.main, id);
  detail::normalize_node(module.main, id);
  return {module.main, id};
}

/// The results' shapes and contents, with a bare ? for each unnamed symbol.
std::string results_of(const Case& test) {
  static const std::regex number(R"(\?\d+)");
  detail::Module module;
  Strings results;
  for (const Value output : add_node(module, test).outputs()) {
    const Type& type = output.type();
    results.push_back(cat(type.shape ? cat(*type.shape) : "?", type.contents ? cat("=", *type.contents) : ""));
  }
  return std::regex_replace(detail::join(results, " "), number, "?");
}

Attribute at(const char* name, int value) { return {name, std::int64_t{value}}; }
Attribute at(const char* name, const char* value) { return {name, std::string(value)}; }
Attribute list(const char* name, Ints values) { return {name, std::move(values)}; }

const std::string endless = "9223372036854775807";

}  // namespace

TEST_CASE("rules give sizes as expressions") {
  const Attribute halve = list("strides", {2});
  const std::vector<Case> cases{
      {"Add", "[n,1,3] [m,1]", {}, "[n,m,3]"},
      {"Add", "[n,k] [m,4]", {}, "[broadcast(m,n),4]"},
      {"MatMul", "[b,1,s,k] [h,k,t]", {}, "[b,h,s,t]"},
      {"MatMul", "[k] [b,k,t]", {}, "[b,t]"},
      {"Gemm", "? [4,k]", {at("transB", 1)}, "[?,4]"},
      {"Einsum", "[b,h,i,k] [h,j,k]", {at("equation", "...ik, ...jk")}, "[b,h,i,j]"},
      {"Concat", "[b,past] [b,seq]", {at("axis", -1)}, "[b,past+seq]"},
      {"Concat", "[0,3] [2,4]", {at("axis", 0)}, "[2,4]"},
      {"Split", "[n]", {at("num_outputs", 2)}, "[(n+1)/2] [n-(n+1)/2]", 2},
      {"Slice", "[n] {0} {" + endless + "}", {}, "[n]"},
      {"Slice", "[n] {1} {-1}", {}, "[max(n-2,0)]"},
      {"Slice", "[512] {0} {s}", {}, "[min(s,512)]"},
      {"Slice", "[n] {-1} {-" + endless + "} {0} {-1}", {}, "[n]"},
      {"Slice", "[n] {-1} {" + endless + "} {0} {-1}", {}, "[?]"},
      {"Slice", "[n,3] i[1] i[1] {0}", {}, "[?,3]"},
      {"Pad", "[n,m] {1,p} _ {-1}", {}, "[n,m+p+1]"},
      {"Expand", "[1,3] {n,1}", {}, "[n,3]"},
      {"Expand", "[1,3] i[2]", {}, "[?,3]"},
      {"Tile", "[n,2] {2,m}", {}, "[2*n,2*m]"},
      {"Range", "(a) (a+n) (2)", {}, "[(n+1)/2]"},
      {"Squeeze", "[n,1,3]", {}, "?"},
      {"Squeeze", "[n+2,1,3]", {}, "[n+2,3]"},
      {"Unsqueeze", "[n] i[2]", {}, "[?,?,?]"},
      {"ReduceSum", "[n,1,3] i[1]", {}, "[?,1,?]"},
      {"ReduceSum", "?", {at("keepdims", 0)}, "[]"},
      {"Conv", "[n,3,h] [8,3,3]", {halve, list("pads", {1, 1})}, "[n,8,(h+1)/2]"},
      {"Conv", "? [8,3,3]", {}, "[?,8,?]"},
      {"ConvTranspose", "[n,4,h] [4,3,2]", {halve, at("group", 2)}, "[n,6,2*h]"},
      {"MaxPool", "[1,1,3]", {list("kernel_shape", {2}), halve, list("pads", {1, 1}), at("ceil_mode", 1)}, "[1,1,2]"},
      {"MaxPool", "[1,1,h]", {list("kernel_shape", {2}), halve}, "[1,1,max(h/2,1)]"},
      {"MaxPool",
       "[1,1,7]",
       {list("kernel_shape", {2}), list("dilations", {3}), at("auto_pad", "SAME_UPPER")},
       "[1,1,?]"},
      {"Resize", "[n,h,h,10] _ f{10,5,7,7}", {}, "[n,h/2,?,7]"},
      {"NonZero", "[n,3]", {}, "[2,?]"},
      {"LSTM", "[t,b,5] [2,12,5] [2,12,3]", {at("direction", "bidirectional")}, "[t,2,b,3] [2,b,3]", 2},
      {"Attention",
       "[b,s,32] [b,s,16] [b,s,16] _ [b,2,p,8] [b,2,p,8]",
       {at("q_num_heads", 4), at("kv_num_heads", 2)},
       "[b,s,32] [b,2,p+s,8]",
       2},
  };
  for (const Case& test : cases) {
    INFO(test.op << " " << test.inputs);
    CHECK(results_of(test) == test.expected);
  }
}

TEST_CASE("a symbolic Reshape target may be 0 or -1") {
  const std::vector<Case> cases{
      {"Reshape", "[b,s,64] {b,s,-1,16}", {}, "[b,s,4,16]"},
      {"Reshape", "[b,s,64] {0,-1}", {}, "[b,64*s]"},
      {"Reshape", "[b,s,64] {b*s,64}", {at("allowzero", 1)}, "[b*s,64]"},
      {"Reshape", "[b*s,64] {b,s,64}", {}, "[b,s-64*min(s,1)+64,64]"},
      {"Reshape", "[4,s] {s,4}", {}, "[s,4]"},
      {"Reshape", "[n,6] {m-1,3}", {}, "[2*n,3]"},
      {"Reshape", "[n,6] {m-1,k}", {at("allowzero", 1)}, "[?,k]"},
      {"Reshape", "[n,6] i[3]", {}, "[?,?,?]"},
      {"Reshape", "? {0,n,2}", {}, "[?,?,2]"},
  };
  for (const Case& test : cases) {
    INFO(test.inputs);
    CHECK(results_of(test) == test.expected);
  }
}

TEST_CASE("small integer tensors carry their contents") {
  const std::vector<Case> cases{
      {"Shape", "[b,s,4]", {at("start", -2)}, "[2]=[s,4]"},
      {"Gather", "{b,s,4} (-2)", {}, "[]=[s]"},
      {"Concat", "{b} i[1] {-1}", {at("axis", 0)}, "[3]=[b,?,-1]"},
      {"Slice", "{a,b,c} {-1} {-9} {0} {-2}", {}, "[2]=[c,a]"},
      {"Div", "{n,-7,-n} (2)", {}, "[3]=[n/2,-3,-(n/2)]"},
      {"Div", "{1} (0)", {}, "[1]"},
      {"Mod", "{-7,7} {3,-3}", {}, "[2]=[2,-2]"},
      {"Mod", "{-7,7} {3,-3}", {at("fmod", 1)}, "[2]=[-1,1]"},
      {"Add", "{" + endless + "} {1}", {}, "[1]"},
      {"Equal", "{n,-1} (-1)", {}, "[2]=[0,1]"},
      {"Cast", "{n,3,300}", {at("to", static_cast<int>(u8))}, "[3]=[?,3,?]"},
      {"Cast", "{n}", {at("to", static_cast<int>(i32))}, "[1]"},
      {"Cast", "{n,-2}", {at("to", static_cast<int>(boolean))}, "[2]=[min(n,1),1]"},
      {"CastLike", "f{10,15} i[]", {}, "[2]=[1,?]"},
      {"ReduceProd", "{b,s,4}", {}, "[1]=[4*b*s]"},
      {"Range", "(n) (n+3) (1)", {}, "[3]=[n,n+1,n+2]"},
      {"ConstantOfShape", "{2}", {{"value", Tensor::list({7})}}, "[2]=[7,7]"},
      {"ConstantOfShape", "{0," + endless + "}", {{"value", Tensor::list({7})}}, "[0," + endless + "]"},
  };
  for (const Case& test : cases) {
    INFO(test.op << " " << test.inputs);
    CHECK(results_of(test) == test.expected);
  }
}

TEST_CASE("a broken constraint names the rule and the sizes") {
  const std::vector<Case> cases{
      {"Add", "[2,3] [4]", {}, "Add on f32[2,3], f32[4]: sizes that broadcast must be equal or 1, but are 3 and 4"},
      {"MatMul", "[n,k] [k+1,2]", {}, "the inner sizes must be equal, but are k and k+1"},
      {"Concat", "[1,2] [1,3]", {at("axis", 0)}, "not joined must be equal, but are 3 and 2"},
      {"Softmax", "[2,3]", {at("axis", 2)}, "axis 2 is out of range for rank 2"},
      {"Transpose", "[2,3]", {list("perm", {0, 0})}, "perm must name each of 2 axes once, but is [0,0]"},
      {"Reshape", "[2,3] {4,2}", {}, "the shapes are [2,3] and [4,2]"},
      {"Reshape", "[2,3] {4,-1}", {}, "do not divide evenly"},
      {"Reshape", "[2,3] {-1,-1}", {}, "-1 only once"},
      {"Reshape", "[0,3] {0,-1}", {}, "beside -1 must be at least 1"},
      {"Squeeze", "[2,3] {0}", {}, "a squeezed size and 1 must be equal"},
      {"Unsqueeze", "[2] {0,-3}", {}, "axis -3 is given twice"},
      {"Gather", "{1,2} (2)", {}, "index 2 is out of range for the size 2"},
      {"Slice", "[4] {0} {4} {0} {0}", {}, "a step must not be 0"},
      {"Split", "[4] {1,2}", {}, "must be equal, but are 3 and 4", 2},
      {"Pad", "[4] {1}", {}, "its input 'pads' must have 2 values, but has 1"},
      {"Pad",
       "[4] {1,1}",
       {at("mode", "mirror")},
       "mode must be one of constant, reflect, edge, wrap, but is 'mirror'"},
      {"Conv", "[1,3,8] [4,3,3]", {list("pads", {-1, 0})}, "pads must be at least 0, but is -1"},
      {"Conv", "[1,3,8] [4,3,3]", {list("strides", {1, 1})}, "strides must have 1 values, but has 2"},
      {"Conv", "[1,3,8] [4,3,3]", {list("dilations", {1LL << 62})}, "dilations is too large"},
      {"Conv", "[1,3,8] [4,3,3]", {at("group", 0)}, "group must be at least 1"},
      {"Conv", "[1,3,8] [4,2,3]", {}, "must be equal, but are 3 and 2"},
      {"Conv", "[1,3,2] [4,3,3]", {}, "where the kernel fits"},
      {"ConvTranspose", "? [4,3,4294967296]", {}, "a size of the kernel is too large"},
      {"ConvTranspose", "? [4,3,0]", {}, "a size of the kernel must be at least 1"},
      {"DepthToSpace", "[1,6,2,2]", {at("blocksize", 2)}, "must be a multiple of 4, but is 6"},
      {"ConstantOfShape", "{-2}", {}, "must be at least 0, but is -2"},
      {"Einsum", "[2,3]", {at("equation", "ij->k")}, "label k"},
      {"Einsum", "[2,3]", {at("equation", "i\xff")}, "letters and at most one"},
      {"Resize", "[4] _ f{0}", {}, "a scale must be positive"},
  };
  for (const Case& test : cases) {
    INFO(test.op << " " << test.inputs);
    CHECK_THROWS_WITH(results_of(test), ContainsSubstring(test.expected));
  }
}

TEST_CASE("equivalent spellings become one") {
  const Attribute upper = at("auto_pad", "SAME_UPPER");
  const std::vector<Case> cases{
      {"Softmax", "[2,3]", {}, "axis=1"},
      {"Flatten", "[2,3]", {at("axis", -1)}, "axis=1"},
      {"Transpose", "[2,3,4]", {}, "perm=[2,1,0]"},
      {"Shape", "[2,3]", {at("start", -9), at("end", 9)}, "start=0"},
      {"Unsqueeze", "[2] {-1,0}", {}, "[0,2]"},
      {"Slice", "[2,3] {0,0} {1,1} {-1,0}", {}, "[1,0]"},
      {"Softmax", "?", {}, "axis=-1"},
      {"Conv",
       "[1,1,n] [1,1,4]",
       {upper},
       "auto_pad=NOTSET dilations=[1] group=1 kernel_shape=[4] pads=[1,2] strides=[1]"},
      {"Conv",
       "[1,1,n] [1,1,3]",
       {upper, list("strides", {2})},
       "auto_pad=SAME_UPPER dilations=[1] group=1 kernel_shape=[3] strides=[2]"},
      {"Conv",
       "[1,1,8] [1,1,3]",
       {at("auto_pad", "SAME_LOWER"), list("strides", {2})},
       "auto_pad=NOTSET dilations=[1] group=1 kernel_shape=[3] pads=[1,0] strides=[2]"},
      {"QuantizeLinear", "[2,3] []", {at("axis", -1)}, "axis=-1 saturate=1 block_size=0 output_dtype=0 precision=0"},
      {"QuantizeLinear", "[2,3] [3]", {at("axis", -1)}, "axis=1 saturate=1 block_size=0 output_dtype=0 precision=0"},
  };
  for (const Case& test : cases) {
    detail::Module module;
    const AnyNode node = add_node(module, test);
    Strings words;
    for (const Attribute& attribute : node.attributes())
      words.push_back(cat(attribute.name, "=", detail::show(attribute.value)));
    if (words.empty()) words.push_back(cat(node.inputs().back().constant()));
    CHECK(detail::join(words, " ") == test.expected);
  }
}

TEST_CASE("guards use what ops demand, but not what a broadcast or a body does") {
  GraphBuilder<> b;
  const auto input = [&](const std::string& shape) { return b.input(shape, f32, parse_shape(shape)); };
  const Value m = input("m");
  const Value n = input("n");
  b(ops::Add{}, m, n);
  const Body product = b.body([&](auto& inner) { return inner(ops::MatMul{}, m, n); });
  b(ops::If{}, b.input("c", boolean, {}), product, product);
  CHECK_FALSE(same_shape(m, n));
  CHECK_FALSE(broadcasts_into(m, n));
  b(ops::MatMul{}, m, n);
  CHECK(same_shape(m, n));
  CHECK(broadcasts_into(m, input("k,n")));
  CHECK(broadcasts_into(input("1"), m));
  CHECK_FALSE(broadcasts_into(input("1,1"), m));
  CHECK_FALSE(broadcasts_into(input("3"), input("j")));
  CHECK_FALSE(same_shape(b.input("u", Type(f32)), b.input("v", Type(f32))));
}

TEST_CASE("a chain that doubles the rank ends in an unknown rank") {
  GraphBuilder<> b;
  Value x = b.input("x", i64, {1, 1});
  for (int k = 0; k < 40; ++k) x = b(ops::Gather{}, x, x);
  CHECK_FALSE(x.has_rank());
}
