// The mathematical decompositions in chains, on whole targets.

#include "opmap/lower/convert.hpp"
#include "opmap/targets/core.hpp"
#include "support/graphs.hpp"

using namespace opmap::ops;

namespace math_targets {
namespace {

/// Neither Sub, Div, Max nor any transcendental function but two.
struct Sparse {
  using op_set = OpSet<Add, Mul, Reciprocal, Exp, Log, Greater, Where, Not, And, Cast>;
};

template <class Target>
std::string lowered(const Graph<>& source, const opmap::ConvertOptions& options = {}) {
  const Graph<> result = opmap::convert<Target>(source, options).value();
  CHECK_THAT(result, ComputesTheSameAs(source));
  return structure(result);
}

TEST_CASE("decompositions chain onto a target that lacks most primitives") {
  const opmap::Shape list{64};
  for (const Graph<>& source :
       {unary(Elu{}, list), unary(Gelu{}, list), unary(Mish{}, list), unary(Softplus{}, list), unary(Sinh{}, list),
        unary(Asinh{}, list), unary(Acos{}, list), unary(Round{}, list), unary(HardSwish{}, list),
        binary(Min{}, list, list), binary(LessOrEqual{}, list, list)}) {
    lowered<Sparse>(source);
  }
}

TEST_CASE("no TopK is introduced where the batch may be empty, on which ONNX Runtime crashes") {
  using opmap::targets::Core;
  CHECK(lowered<Core>(unary(ArgMax{.axis = 1}, {2, 5})).find("TopK") != std::string::npos);
  CHECK(lowered<Core>(unary(ArgMax{.axis = 1}, {sym("n"), 5})).find("TopK") == std::string::npos);
}

TEST_CASE("a product over a dynamic axis starts from 1 only once") {
  lowered<opmap::targets::Core>(unary<i64>(ReduceProd{}, {sym("n")}));
}

}  // namespace
}  // namespace math_targets
