#pragma once

// Faults of a source model that only its conversion brings to light. Without these checks the result would not load.

#include <optional>

#include "opmap/core/lists.hpp"
#include "opmap/rewrite/detail/attempt.hpp"

namespace opmap::detail {

/// Folding within a decomposition can give a node a constant that it cannot take, such as an index out of range.
inline void check_folded_operands(Store& store, std::size_t first_new_value) {
  if (store.value_limit() == first_new_value) return;
  const auto is_new_constant = [&](Operand operand) {
    return operand.value != no_value && operand.value >= first_new_value && store.value(operand.value).constant;
  };
  for (const NodeId id : store.node_ids()) {
    try {
      if (store.node(id).bodies.empty() && any_of(store.node(id).operands, is_new_constant)) result_types(store, id);
    } catch (const Error& error) {
      if (error.kind() == Error::Kind::invalid) throw;
    }
  }
}

/// The result of an unknown op may have become an output. The output's declaration then holds for its other uses too.
inline void check_declared_outputs(const Module& module) {
  std::optional<Module> as_read;
  for (std::size_t k = 0; k < module.main.output_count(); ++k) {
    const Value value(module.main, module.main.output(k));
    if (value.use_count() < 2 || !value.producer() || value.producer()->opaque() == nullptr) continue;
    Type type = value.type();
    if (!refine(type, module.main.output_terminals[k].declared)) continue;
    if (!as_read) as_read.emplace(module);
    as_read->main.value(value.id()).type = type;
  }
  if (!as_read) return;
  for (const NodeId id : as_read->main.node_ids()) refine_results(as_read->main, id);
}

}  // namespace opmap::detail
