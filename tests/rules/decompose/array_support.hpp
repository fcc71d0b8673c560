#pragma once

#include <functional>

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

}  // namespace array_tests
