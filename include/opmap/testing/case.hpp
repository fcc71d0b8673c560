#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "opmap/lower/target.hpp"

namespace opmap::testing {

struct CaseOptions {
  std::uint64_t seed = 0;
  std::vector<Limit> limits{};       ///< They hold beside the target's, such as `limit::dtype({f32})`.
  std::optional<Graph<>> example{};  ///< Its nodes of the op are starting points. They need static shapes.
};

template <class Ops>
struct Case {
  std::string description;
  Graph<Ops> graph;              ///< Of one node, with static shapes.
  std::vector<Tensor> inputs;    ///< Of the graph. The node's other inputs are its constants.
  std::vector<Tensor> expected;  ///< Of the graph, by the reference evaluator.

  [[nodiscard]] NodeIn<Ops> node() const { return graph.nodes()[0]; }
};

template <class Ops>
struct Cases {
  std::vector<Case<Ops>> all;
  Strings missed;  ///< What the op's limits allow, but no case has.

  [[nodiscard]] auto begin() const { return all.begin(); }
  [[nodiscard]] auto end() const { return all.end(); }
  [[nodiscard]] std::size_t size() const { return all.size(); }
};

}  // namespace opmap::testing
