#pragma once

// A quick look at ops and constants alone. It is false only where the matcher would fail, as it does at most nodes.

#include <cstddef>

#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/pattern.hpp"

namespace opmap::detail {

inline bool fits_outline(const PatternStep& step, const Store& store, ValueId value);

/// Whether each of the step's children may match one of these values.
template <class Ids>
bool each_child_fits_some(const PatternStep& step, const Store& store, std::size_t count, const Ids& id_at) {
  for (const PatternStep* child = &step + 1; child != &step + step.size; child += child->size) {
    std::size_t k = 0;
    while (k < count && !fits_outline(*child, store, id_at(k))) ++k;
    if (k == count) return false;
  }
  return true;
}

inline bool fits_outline(const PatternStep& step, const Store& store, const NodeData& node) {
  if (step.kind == PatternStep::Kind::op && node.descriptor->id != step.op) return false;
  if (step.regroups) return true;
  const auto input = [&](std::size_t k) { return k < node.input_count ? node.operands[k].value : no_value; };
  if (node.descriptor->schema->commutative && node.input_count == step.children)
    return each_child_fits_some(step, store, node.input_count, input);
  std::size_t k = 0;
  for (const PatternStep* child = &step + 1; child != &step + step.size; child += child->size) {
    if (!fits_outline(*child, store, input(k++))) return false;
  }
  return true;
}

inline bool fits_outline(const PatternStep& step, const Store& store, ValueId value) {
  using Kind = PatternStep::Kind;
  if (step.kind == Kind::rest) return true;
  if (step.kind == Kind::either) {
    for (const PatternStep* child = &step + 1; child != &step + step.size; child += child->size) {
      if (fits_outline(*child, store, value)) return true;
    }
    return false;
  }
  if (value == no_value) return step.kind == Kind::maybe;
  const ValueData& data = store.value(value);
  switch (step.kind) {
    case Kind::constant:
    case Kind::scalar: return static_cast<bool>(data.constant);
    case Kind::op:
    case Kind::any_op: return data.producer != boundary && fits_outline(step, store, store.node(data.producer));
    case Kind::casts:
      if (store.node(data.producer).descriptor->id == op_id<ops::Cast>) return true;
      [[fallthrough]];
    case Kind::maybe:
    case Kind::attribute:
    case Kind::named:
    case Kind::predicate: return fits_outline(*(&step + 1), store, value);
    default: return true;
  }
}

}  // namespace opmap::detail
