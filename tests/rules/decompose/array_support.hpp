#pragma once

#include <functional>
#include <memory>

#include "opmap/graph/validate.hpp"
#include "opmap/rewrite/detail/attempt.hpp"
#include "support/graphs.hpp"

namespace array_tests {

using Build = std::function<Replacement(GraphBuilder<>&)>;

inline Graph<> built(const Build& build) { return graph(build); }

/// One node. A Type among the inputs stands for a graph input.
template <class Op, class... Inputs>
Graph<> node_of(const Op& op, std::size_t outputs, const Inputs&... inputs) {
  return built([&](GraphBuilder<>& b) {
    char name = 'a';
    const auto value = [&]<class Input>(const Input& input) {
      if constexpr (std::is_same_v<Input, opmap::Type>)
        return b.input(std::string(1, name++), input);
      else if constexpr (std::is_same_v<Input, Ints>)
        return b.constant(Tensor::list(input));
      else if constexpr (std::is_same_v<Input, Tensor>)
        return b.constant(input);
      else
        return input;
    };
    return b.outputs(outputs, op, Values{value(inputs)...});
  });
}

inline opmap::Type floats(const opmap::Shape& shape) { return {f32, shape}; }
inline opmap::Type longs(const opmap::Shape& shape) { return {i64, shape}; }

inline Verdict replaces_and_agrees(const Graph<>& before, const opmap::detail::LoweringPattern& route) {
  using namespace opmap::detail;
  const auto module = std::make_shared<Module>(module_of(before));
  bool fired = false;
  for (const NodeId id : module->main.node_ids()) {
    if (module->main.node(id).erased || module->main.node(id).descriptor->id != route.op) continue;
    Attempt attempt(module->main, {id}, route.info);
    if (const auto refusal = attempt.build([&](BuilderBase& b) { return route.apply(b, attempt.root()); }))
      return {false, "it refuses: " + *refusal};
    attempt.commit();
    fired = true;
  }
  if (!fired) return {false, "no node has its op"};
  const Graph<> after(module);
  validate(after);
  Verdict verdict =
      same_numbers(before, after, route.info.accuracy == Accuracy::exact ? std::optional(0.0) : std::nullopt);
  verdict.message += "\nafter: " + structure(after);
  return verdict;
}

/// As RewritesTo, where the result is too long to spell out.
template <class Route>
opmap::detail::GraphMatcher KeepsNumbersBy() {
  using namespace opmap::detail;
  return {"is replaced, and keeps its numbers", [](const Graph<>& before) {
            return replaces_and_agrees(before, lowering_pattern<SourceOp<Route>, Route>(opmap::Step::decomposed));
          }};
}

}  // namespace array_tests
