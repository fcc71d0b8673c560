#pragma once

#include <vector>

#include "opmap/rewrite/language.hpp"

namespace opmap::rules {

inline bool is_constant_true(Value value) { return single_number(value).value_or(0) != 0; }

/// The results of a Loop, from a copy of its body for each trip.
inline Replacement unrolled_loop(Builder<OpSet<ops::Unsqueeze, ops::Concat>> b, Node<ops::Loop> loop,
                                 std::int64_t max_trips, std::int64_t max_nodes) {
  if (!loop.input(0)) return refuse("it may stop early");
  const Graph<> body = loop.body(0);
  const Values parameters = body.inputs();
  const auto trips = loop.input(0).constant().at<std::int64_t>(0);
  const auto nodes = static_cast<std::int64_t>(node_count(body));
  if (trips < 0 || trips > max_trips || trips * nodes > max_nodes)
    return refuse("it is too long: over ", max_trips, " trips or ", max_nodes, " nodes");
  if (parameters.size() < 2 || body.outputs().size() != loop.output_count() + 1 ||
      loop.output_count() + 2 < parameters.size())
    return refuse("its subgraph does not fit it");
  const std::size_t carried_count = parameters.size() - 2;
  std::vector<Values> scanned(loop.output_count() - carried_count);
  if (trips == 0 && !scanned.empty()) return refuse("the shape of an empty scan output is not defined");
  const Value goes_on = body.outputs()[0].value;
  if ((loop.input(1) && !is_constant_true(loop.input(1))) ||
      (trips > 1 && goes_on != parameters[1] && !is_constant_true(goes_on))) {
    return refuse("it may stop early");
  }
  if (!is_pure(loop)) return refuse("it holds a random or unknown op");

  const auto number = [&](Value like, std::int64_t value) {
    return b.constant(Tensor::of(like.dtype(), Ints(like.shape().size(), 1), Ints{value}));
  };
  BodyInliner inliner(b, loop, 0);
  Values carried;
  for (std::size_t k = 2; k < loop.input_count(); ++k) carried.push_back(loop.input(k));
  for (std::int64_t trip = 0; trip < trips; ++trip) {
    carried.insert(carried.begin(), {number(parameters[0], trip), number(parameters[1], 1)});
    carried = inliner.run(carried);
    carried.erase(carried.begin());
    for (std::size_t k = 0; k < scanned.size(); ++k)
      scanned[k].push_back(b(ops::Unsqueeze{}, carried[carried_count + k], Ints{0}));
    carried.resize(carried_count);
  }
  for (const Values& steps : scanned) carried.push_back(trips == 1 ? steps[0] : b(ops::Concat{.axis = 0}, steps));
  return carried;
}

}  // namespace opmap::rules
