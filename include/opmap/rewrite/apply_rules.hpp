#pragma once

#include "opmap/rewrite/detail/driver.hpp"

namespace opmap {

/// `apply_rules<FuseSwish, rules::FoldConstants>(graph)`: the graph after these rules alone, for no target. They run
/// until none fires. Custom ops that a file brings stay unknown.
template <class... Rule>
Graph<> apply_rules(Graph<> graph, const RuleOptions& options = {}) {
  const std::shared_ptr<detail::Module> module = detail::take_module(std::move(graph));
  module->context.assumed = detail::assumptions_in(options);
  detail::prepare_for_rewriting(*module);
  detail::Watch watch;
  detail::Driver(detail::rule_descriptors(detail::spliced(Rules<Rule...>()), Step::simplified), options, watch)
      .run(module->main);
  detail::remove_dead_code(module->main);
  return Graph<>(module);
}

}  // namespace opmap
