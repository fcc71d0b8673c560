#pragma once

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/versions/versions.hpp"
#include "opmap/rewrite/detail/built_in_sizes.hpp"
#include "opmap/rewrite/detail/dead_code.hpp"
#include "opmap/rewrite/detail/input_symbols.hpp"

namespace opmap {
namespace detail {

inline Graph<> retyped(const std::shared_ptr<Module>& module) {
  retype(*module);
  return Graph<>(module);
}

/// The inputs' symbols that have this name. There is at least one.
inline std::vector<Dim> symbols_named(const Store& store, const std::string& name) {
  std::vector<Dim> symbols = input_symbols(store);
  Strings names;
  bool has_unnamed = false;
  for (const Dim& symbol : symbols) {
    const std::optional<std::string> own = symbol.symbol_name();
    has_unnamed = has_unnamed || !own;
    if (own && !is_in(names, printable(*own))) names.push_back(printable(*own));
  }
  drop_if(symbols, [&](const Dim& symbol) { return symbol.symbol_name() != name; });
  if (!symbols.empty()) return symbols;
  Strings others;
  if (!names.empty()) others.push_back("they have " + join(names));
  if (has_unnamed) others.emplace_back("a size without a name is set with its input's whole shape (--input-shape)");
  throw_invalid("no input has the dimension ", quote(name), "; ",
                others.empty() ? "all are static" : join(others, "; "));
}

inline void bind_in_range(DimBindings& bindings, const Dim& symbol, const Dim& size) {
  if (size.constant().value_or(-1) >= 0 && provably_differ(symbol, size))
    throw_invalid(size, " is outside the range of ", symbol);
  bindings.emplace_back(symbol, size);
}

inline std::size_t input_named(const Store& store, const std::string& name) {
  Strings names;
  for (const Terminal& terminal : store.input_terminals) {
    if (terminal.name == name) return names.size();
    names.push_back(quote(terminal.name));
  }
  throw_invalid("there is no input ", quote(name), "; the inputs are ", join(names));
}

/// An unbound symbol gets the size that the bound ones of its name agree on.
inline DimBindings with_namesakes(const DimBindings& given, const std::vector<Dim>& symbols) {
  DimBindings all = given;
  for (const Dim& symbol : symbols) {
    std::vector<Dim> sizes;
    for (const auto& [bound, size] : given) {
      if (symbol.symbol_name() && bound.symbol_name() == symbol.symbol_name()) sizes.push_back(size);
    }
    if (!sizes.empty() && count_of(sizes, sizes[0]) == std::ssize(sizes)) all.emplace_back(symbol, sizes[0]);
  }
  return all;
}

using InputShapes = std::vector<std::pair<std::string, Shape>>;

inline void set_input_shapes(Store& store, const InputShapes& shapes) {
  for (const auto& [name, shape] : shapes) set_input_shape(store, input_named(store, name), shape);
}

/// Throws unless the graph has none of the static sizes built in that `shapes` change. Then it replaces the sizes that
/// the outputs declare.
inline void release_static_sizes(Module& module, const InputShapes& shapes) {
  Module copy(module);
  bind(copy, {});
  expand_legacy_nodes(copy.main, ops::newest_opset);
  BuiltInSizes built_in(copy.main);
  for (const auto& [name, shape] : shapes) {
    const std::size_t input = input_named(copy.main, name);
    const Shape old = copy.main.value(copy.main.inputs()[input]).type.shape.value_or(shape);
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (old[axis].is_constant() && old[axis] != shape[axis]) built_in.change(input, axis, shape[axis]);
    }
  }
  built_in.require_none();
  set_input_shapes(copy.main, shapes);
  retype(copy);

  for (std::size_t k = 0; k < module.main.output_count(); ++k) {
    Terminal& terminal = module.main.output_terminals[k];
    const std::optional<Shape>& actual = copy.main.value(copy.main.output(k)).type.shape;
    for (std::size_t axis = 0; terminal.declared.shape && axis < terminal.declared.shape->size(); ++axis) {
      Dim& size = (*terminal.declared.shape)[axis];
      if (!size.is_constant()) continue;
      const bool is_known = actual && axis < actual->size() && follows_from_names((*actual)[axis]);
      size = is_known ? (*actual)[axis] : module.context.symbols.fresh();
      terminal.encoded_type = nullptr;
    }
  }
}

}  // namespace detail

OPMAP_COMPILED_ONCE Graph<> with_dim(Graph<> graph, const std::string& name, const Dim& value) {
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  const std::vector<Dim> replaced = detail::symbols_named(store, name);
  const auto is_in_use = [&](const Dim& symbol) { return symbol.symbol_name() == value.symbol_name(); };
  const bool renames = value.symbol_name() && !detail::any_of(detail::input_symbols(store), is_in_use);
  DimBindings bindings;
  for (const Dim& mentioned : renames ? std::vector<Dim>() : symbols_in(value)) {
    if (mentioned.symbol_name() == name && !value.symbol_name())
      throw_invalid("the dimension ", detail::quote(name), " cannot depend on itself");
    const std::vector<Dim> namesakes =
        detail::symbols_named(store, mentioned.symbol_name().value_or(to_string(mentioned)));
    bindings.emplace_back(mentioned, namesakes[0]);
    for (const Dim& namesake : namesakes) bindings.emplace_back(namesake, namesakes[0]);
  }
  const Dim size = renames ? detail::dim_algebra::within(value, bounds_of(replaced[0])) : substitute(value, bindings);
  for (const Dim& symbol : replaced) detail::bind_in_range(bindings, symbol, size);
  detail::substitute_in_inputs(store, bindings);
  return detail::retyped(module);
}

OPMAP_COMPILED_ONCE Graph<> with_dim_range(Graph<> graph, const std::string& name, DimBounds range) {
  const auto module = detail::take_module(std::move(graph));
  DimBindings bindings;
  for (const Dim& symbol : detail::symbols_named(module->main, name)) {
    const DimBounds known = bounds_of(symbol);
    const DimBounds both{std::max(known.low, range.low), std::min(known.high, range.high)};
    if (both.low > both.high) throw_invalid("the range of ", detail::quote(name), " holds no size");
    bindings.emplace_back(symbol, detail::dim_algebra::within(symbol, both));
  }
  detail::substitute_in_inputs(module->main, bindings);
  return detail::retyped(module);
}

OPMAP_COMPILED_ONCE Graph<> with_input_shapes(Graph<> graph, const std::vector<std::pair<std::string, Shape>>& shapes) {
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  DimBindings bindings;
  Strings refusals;  // in case a static size is built in
  for (const auto& [name, shape] : shapes) {
    const Type& type = store.value(store.inputs()[detail::input_named(store, name)]).type;
    bool fits = type.kind == Type::Kind::tensor && (!type.shape || type.shape->size() == shape.size());
    for (std::size_t axis = 0; fits && type.shape && axis < shape.size(); ++axis) {
      const Dim& dim = (*type.shape)[axis];
      const bool is_bound = detail::any_of(bindings, [&](const auto& binding) { return binding.first == dim; });
      if (symbols_in(dim) == std::vector{dim} && !is_bound) detail::bind_in_range(bindings, dim, shape[axis]);
    }
    bool changes_static_size = false;
    for (std::size_t axis = 0; fits && type.shape && axis < shape.size(); ++axis) {
      const Dim& dim = (*type.shape)[axis];
      changes_static_size = changes_static_size || (dim.is_constant() && dim != shape[axis]);
      fits = dim.is_constant() || substitute(dim, bindings) == shape[axis];
    }
    const std::string refusal =
        detail::cat("input ", detail::quote(name), " is ", type, ", which cannot become ", shape);
    if (!fits) throw_invalid(refusal);
    if (changes_static_size) refusals.push_back(refusal);
  }
  detail::substitute_in_inputs(store, detail::with_namesakes(bindings, detail::input_symbols(store)));
  try {
    if (!refusals.empty()) detail::release_static_sizes(*module, shapes);
  } catch (const Error& error) {
    throw error.within(detail::join(refusals, "; "));
  }
  detail::set_input_shapes(store, shapes);
  return detail::retyped(module);
}

OPMAP_COMPILED_ONCE Graph<> with_input_shape(Graph<> graph, const std::string& name, const Shape& shape) {
  return with_input_shapes(std::move(graph), {{name, shape}});
}

OPMAP_COMPILED_ONCE Graph<> with_input_range(Graph<> graph, const std::string& name, double low, double high) {
  const auto module = detail::take_module(std::move(graph));
  const std::size_t index = detail::input_named(module->main, name);
  const Value input(module->main, module->main.inputs()[index]);
  if (!is_computable(input.dtype()))
    throw_invalid("input ", input.label(), " is ", input.type(), ", which has no range");
  const bool holds_one = is_float(input.dtype()) ? low <= high : std::ceil(low) <= std::floor(high);
  if (!holds_one) throw_invalid("the range of ", input.label(), " holds no ", input.dtype());
  module->main.input_terminals[index].range = {low, high};
  return Graph<>(module);
}

OPMAP_COMPILED_ONCE Graph<> with_input_default(Graph<> graph, const std::string& name, const Tensor& value) {
  const Type type = graph.inputs()[detail::input_named(detail::module_of(graph).main, name)].type();
  const Shape shape = Type(value).shape.value();
  if (detail::provably_differ(type, Type(type.dtype, shape)))
    throw_invalid("input ", detail::quote(name), " is ", type, ", which cannot become ", shape);
  graph = with_input_shape(std::move(graph), name, shape);
  const auto module = detail::take_module(std::move(graph));
  const std::size_t index = detail::input_named(module->main, name);
  const Value input(module->main, module->main.inputs()[index]);
  if (input.dtype() != value.dtype())
    throw_invalid("input ", input.label(), " is ", input.dtype(), ", not ", value.dtype());
  module->main.input_terminals[index].default_value = value;
  return Graph<>(module);
}

OPMAP_COMPILED_ONCE Graph<> with_input_value(Graph<> graph, const std::string& name, const Tensor& value) {
  const auto module = detail::take_module(with_input_default(std::move(graph), name, value));
  module->main.freeze_input(detail::input_named(module->main, name));
  return detail::retyped(module);
}

OPMAP_COMPILED_ONCE Graph<> with_frozen_initializers(Graph<> graph) {
  const auto module = detail::take_module(std::move(graph));
  for (std::size_t k = module->main.inputs().size(); k-- > 0;) {
    if (module->main.input_terminals[k].default_value) module->main.freeze_input(k);
  }
  return detail::retyped(module);
}

OPMAP_COMPILED_ONCE Graph<> with_outputs(Graph<> graph, const Strings& names) {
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
    throw_invalid("the main graph has no value ", detail::quote(name));
  };
  std::vector<std::pair<detail::Terminal, detail::ValueId>> outputs;
  for (const std::string& name : names) {
    if (detail::count_of(names, name) > 1) throw_invalid("the output ", detail::quote(name), " is named twice");
    outputs.push_back(find(name));
  }
  store.truncate_outputs(0);
  for (auto& [terminal, id] : outputs) store.add_output(std::move(terminal), id);
  detail::remove_dead_code(store);
  return detail::retyped(module);
}

}  // namespace opmap
