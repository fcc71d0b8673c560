#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "opmap/detail/core/lists.hpp"
#include "opmap/detail/graph/infer_types.hpp"
#include "opmap/detail/rewrite/dead_code.hpp"
#include "opmap/rewrite/interface.hpp"

namespace opmap {
namespace detail {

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

inline void set_input_shape(Store& store, std::size_t index, Shape shape) {
  Terminal& terminal = store.input_terminals[index];
  Type& type = store.value(store.inputs()[index]).type;
  if (type.shape == shape) return;
  if (any_of(shape, [](const Dim& dim) { return dim.is_unknown() || provably_at_most(dim, -1); })) {
    throw_invalid("input ", quote(terminal.name), " cannot have the shape ", shape);
  }
  type.shape = terminal.declared.shape = std::move(shape);
  terminal.encoded_type = nullptr;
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
inline Graph<> retyped(const std::shared_ptr<Module>& module) {
  Store& store = module->main;
  module->context.symbols.forget_demands();
  infer_types(store);
  for (std::size_t k = 0; k < store.output_count(); ++k) {
    Terminal& terminal = store.output_terminals[k];
    if (refine(terminal.declared.shape, store.value(store.output(k)).type.shape)) terminal.encoded_type = nullptr;
  }
  return Graph<>(module);
}

}  // namespace detail

OPMAP_GATE Graph<> with_dim(Graph<> graph, const std::string& name, const Dim& value) {
  const auto module = detail::take_module(std::move(graph));
  const std::vector<Dim> known = detail::input_symbols(module->main);
  const auto require_known = [&](const Dim& symbol) {
    if (detail::is_in(known, symbol)) return;
    detail::throw_invalid("no input has the dimension '", symbol, "'; ",
                          known.empty() ? "all are static" : "they have " + detail::join(known));
  };
  const Dim replaced = Dim::symbol(name);
  require_known(replaced);
  for (const Dim& symbol : value.symbol_name() ? std::vector<Dim>() : symbols_in(value)) {
    if (symbol == replaced) detail::throw_invalid("the dimension ", detail::quote(name), " cannot depend on itself");
    require_known(symbol);
  }
  detail::substitute_in_inputs(module->main, {{replaced, value}});
  return detail::retyped(module);
}

OPMAP_GATE Graph<> with_input_shape(Graph<> graph, const std::string& name, const Shape& shape) {
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  Strings names;
  for (const detail::Terminal& terminal : store.input_terminals) names.push_back(detail::quote(terminal.name));
  const auto index =
      static_cast<std::size_t>(std::find(names.begin(), names.end(), detail::quote(name)) - names.begin());
  if (index == names.size())
    detail::throw_invalid("there is no input ", detail::quote(name), "; the inputs are ", detail::join(names));

  const Type& type = store.value(store.inputs()[index]).type;
  const std::string misfit = detail::cat("input ", detail::quote(name), " is ", type, ", which cannot become ", shape);
  if (type.kind != Type::Kind::tensor || (type.shape && type.shape->size() != shape.size()))
    detail::throw_invalid(misfit);
  DimBindings bindings;
  for (std::size_t axis = 0; type.shape && axis < shape.size(); ++axis) {
    const Dim& dim = (*type.shape)[axis];
    const bool is_bound = detail::any_of(bindings, [&](const auto& binding) { return binding.first == dim; });
    if (symbols_in(dim) == std::vector{dim} && !is_bound) bindings.emplace_back(dim, shape[axis]);
  }
  detail::substitute_in_inputs(store, bindings);
  if (type.shape && *type.shape != shape) detail::throw_invalid(misfit);
  detail::set_input_shape(store, index, shape);
  return detail::retyped(module);
}

OPMAP_GATE Graph<> with_outputs(Graph<> graph, const Strings& names) {
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  const auto find = [&](const std::string& name) -> std::pair<detail::Terminal, detail::ValueId> {
    for (std::size_t k = 0; k < store.output_count(); ++k) {
      if (store.output_terminals[k].name == name) return {store.output_terminals[k], store.output(k)};
    }
    for (detail::ValueId id = 0; id < store.value_limit(); ++id) {
      const detail::ValueData& value = store.value(id);
      const bool is_gone =
          store.node(value.producer).erased || (value.role == detail::ValueData::Role::constant && !value.constant);
      if (!name.empty() && value.name == name && !is_gone) return {{.name = name}, id};
    }
    detail::throw_invalid("the main graph has no value ", detail::quote(name));
  };
  std::vector<std::pair<detail::Terminal, detail::ValueId>> outputs;
  for (const std::string& name : names) {
    if (detail::count_of(names, name) > 1) detail::throw_invalid("the output ", detail::quote(name), " is named twice");
    outputs.push_back(find(name));
  }
  store.truncate_outputs(0);
  for (auto& [terminal, id] : outputs) store.add_output(std::move(terminal), id);
  detail::remove_dead_code(store);
  return detail::retyped(module);
}

}  // namespace opmap
