#include "model_text.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"
#include "support/catch.hpp"

namespace {

template <class Target>
bool converts(const std::string& text) {
  const opmap::Graph<> source(model_text::bound(model_text::model(18, text)));
  return static_cast<bool>(opmap::convert<Target>(source));
}

}  // namespace

TEST_CASE("an index out of range is refused when only a route shows it") {
  const auto scatters = [](const std::string& index) {
    return converts<opmap::targets::Core>(
        "() => (y) { y = ScatterElements<reduction='add'>(f32[1,3]{1,2,3}, i64[1,2]{" + index +
        ",0}, f32[1,2]{4,5}) }");
  };
  CHECK(scatters("0"));
  CHECK_THROWS_WITH(scatters("1"), ContainsSubstring("is out of range"));
}

TEST_CASE("an output's declaration is held against the other uses of an unknown op's result") {
  const auto declares = [](const std::string& type) {
    return converts<opmap::targets::Onnx>("(f32[2] x) => (" + type +
                                          " y, z) { t = my.Op(x)  y = Identity(t)  z = Exp(t) }");
  };
  CHECK(declares("f32[2]"));
  CHECK_THROWS_WITH(declares("i32[2]"), ContainsSubstring("cannot be i32[2]"));
}
