#pragma once

// The symbols in the shapes of a model's inputs.

#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"

namespace opmap::detail {

inline std::vector<Dim> input_symbols(const Store& store) {
  std::vector<Dim> symbols;
  for (const ValueId input : store.inputs()) {
    for (const Dim& dim : store.value(input).type.shape.value_or(Shape())) {
      for (const Dim& symbol : symbols_in(dim)) {
        if (!is_in(symbols, symbol)) symbols.push_back(symbol);
      }
    }
  }
  return symbols;
}

/// Each symbol whose name an earlier one has, with that one.
inline DimBindings input_namesakes(const Store& store) {
  std::unordered_map<std::string, Dim> firsts;
  DimBindings namesakes;
  for (const Dim& symbol : input_symbols(store)) {
    if (!symbol.symbol_name()) continue;
    const auto [first, is_first] = firsts.try_emplace(*symbol.symbol_name(), symbol);
    if (!is_first) namesakes.emplace_back(symbol, first->second);
  }
  return namesakes;
}

inline void set_input_shape(Store& store, std::size_t index, Shape shape) {
  Terminal& terminal = store.input_terminals[index];
  Type& type = store.value(store.inputs()[index]).type;
  if (any_of(shape, [](const Dim& dim) { return dim.is_unknown() || provably_at_most(dim, -1); })) {
    throw_invalid("input ", quote(terminal.name), " cannot have the shape ", shape);
  }
  if (type.shape != shape) {
    terminal.encoded_type = nullptr;
    terminal.logical_shape.reset();
  }
  type.shape = terminal.declared.shape = std::move(shape);
  if (terminal.default_value && provably_differ(type, Type(terminal.default_value))) {
    throw_invalid("input ", quote(terminal.name), " has a default of ", Type(terminal.default_value), ", which is no ",
                  type);
  }
}

inline void substitute_in_inputs(Store& store, const DimBindings& bindings) {
  for (std::size_t k = 0; k < store.inputs().size(); ++k) {
    std::optional<Shape> shape = store.value(store.inputs()[k]).type.shape;
    if (!shape) continue;
    for (Dim& dim : *shape) dim = substitute(dim, bindings);
    set_input_shape(store, k, std::move(*shape));
  }
}

/// Infers all types anew, and tells the outputs' declarations the sizes that have become known.
inline void retype(Module& module) {
  Store& store = module.main;
  module.context.symbols.forget_demands();
  infer_types(store);
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    Terminal& terminal = store.output_terminals[k];
    if (refine(terminal.declared.shape, store.value(store.output(k)).type.shape)) terminal.encoded_type = nullptr;
  }
}

}  // namespace opmap::detail
