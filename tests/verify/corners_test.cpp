#include <string>
#include <vector>

#include "opmap/verify/verify.hpp"
#include "support/catch.hpp"
#include "verify/corner_rules.hpp"

using namespace opmap;

namespace {

Graph<> running_mean() {
  GraphBuilder<> b;
  const Value mask = b(ops::Cast{.to = f32}, b.input("mask", i64, {2, 6}));
  const Value count = b(ops::CumSum{}, mask, Tensor::scalar(i64, 1));
  b.output("y", b(ops::Div{}, b.input("x", f32, {2, 6}), b(ops::Max{}, count, 1)));
  return b.finish();
}

Graph<> flattening() {
  GraphBuilder<> b;
  b.output("y", b(ops::Flatten{}, b.input("x", f32, {Dim::symbol("batch"), 2, 3})));
  return b.finish();
}

Graph<> normalization() {
  GraphBuilder<> b;
  b.output("y", b(ops::LayerNormalization{}, b.input("x", f32, {16, 24}), generate_tensor(f32, {24})));
  return b.finish();
}

}  // namespace

TEST_CASE("only the assumption that an input breaks excuses a rule on it") {
  struct Case {
    Graph<> model;
    std::string rule;
    std::string inputs;
    Assumption broken;
  };
  for (const Case& each : {Case{running_mean(), "CountDropsItsFloor", "left padding", Assumption::visible_key},
                           Case{flattening(), "FlattenInfersASize", "an empty batch", Assumption::nonempty},
                           Case{normalization(), "NormInOnePass", "shifted", Assumption::small_mean}}) {
    INFO(each.rule);
    const auto verified_with = [&](const Strings& assumed, bool single_ops = true) {
      const ConvertOptions options{.rules = {.assumed = assumed}};
      return convert_and_verify<cornered::Target>(each.model, options, {.single_ops = single_ops}).verification.value();
    };
    CHECK(verified_with({}, false));
    for (const Strings& assumed : {Strings(), Strings{"int32-arithmetic"}}) {
      const Verification verification = verified_with(assumed);
      INFO(to_string(verification));
      REQUIRE(verification.fault);
      CHECK(verification.fault->rule == each.rule);
      CHECK(verification.fault->inputs.find(each.inputs) != std::string::npos);
    }
    const Verification excused = verified_with({detail::cat(each.broken)});
    INFO(to_string(excused));
    CHECK(excused);
    CHECK(detail::join(excused.warnings).find(statement_of(each.broken)) != std::string::npos);
  }
}

TEST_CASE("an assumption in a rule's own words excuses boundary inputs, and no others") {
  GraphBuilder<> b;
  b.output("y", b(ops::Softplus{}, b.input("x", f32, {4, 4})));
  const Graph<> model = b.finish();
  CHECK(convert_and_verify<cornered::Target>(model));
  const VerifyOptions on_large_inputs{.inputs = {{generate_tensor(f32, {4, 4}, 0, Fill::huge)}}};
  CHECK_FALSE(convert_and_verify<cornered::Target>(model, {}, on_large_inputs));
}
