#pragma once

#include <string>
#include <utility>
#include <vector>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/graph.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/rewrite/io_casts.hpp"

namespace opmap {
namespace detail {

inline ValueId add_io_cast(Store& store, NodeId before, const std::string& name, ValueId from, DType to) {
  const RecordId origin = store.context().history.add({.name = name, .op = std::string(io_type_op)});
  return Builder<AnyOp>(store, before, origin)(ops::Cast{.to = to}, Value(store, from)).id();
}

inline void declare_io_type(Terminal& terminal, const Type& type, DType dtype) {
  if (type.kind != Type::Kind::tensor || !is_computable(type.dtype) || !is_computable(dtype))
    throw_invalid(quote(terminal.name), " is ", type, ", which cannot become ", dtype);
  terminal.declared.kind = type.kind;
  terminal.declared.dtype = dtype;
  terminal.encoded_type = nullptr;
}

inline void set_input_type(Store& store, std::size_t index, DType dtype) {
  Terminal& terminal = store.input_terminals[index];
  const ValueId input = store.inputs()[index];
  const DType old = store.value(input).type.dtype;
  if (old == dtype) return;
  declare_io_type(terminal, store.value(input).type, dtype);
  if (const Tensor given = terminal.default_value) {
    terminal.default_value = Tensor::of(dtype, given.shape(), given.to_vector<double>());
    if (!is_float(dtype) && Tensor::of(old, given.shape(), terminal.default_value.to_vector<double>()) != given)
      throw_invalid("the default of input ", quote(terminal.name), " does not fit ", dtype);
  }
  const std::vector<Use> uses = store.value(input).uses;
  store.value(input).type.dtype = dtype;
  const ValueId restored = add_io_cast(store, store.node(boundary).next, terminal.name, input, old);
  for (const Use use : uses) {
    const bool is_namesake = use.node == boundary && store.output_terminals[use.slot].name == terminal.name;
    if (!is_namesake) store.set_operand(use.node, use.slot, restored);
  }
}

inline void set_output_type(Store& store, std::uint32_t index, DType dtype) {
  Terminal& terminal = store.output_terminals[index];
  const Type& type = store.value(store.output(index)).type;
  if (type.dtype == dtype && terminal.declared.dtype == dtype) return;
  declare_io_type(terminal, type, dtype);
  if (type.dtype != dtype)
    store.set_operand(boundary, index, add_io_cast(store, boundary, terminal.name, store.output(index), dtype));
}

}  // namespace detail

OPMAP_COMPILED_ONCE Graph<> with_io_type(Graph<> graph, const std::string& name, DType dtype) {
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  Strings names;
  for (std::size_t k = 0; k < store.inputs().size(); ++k) {
    names.push_back(detail::quote(store.input_terminals[k].name));
    if (store.input_terminals[k].name == name) detail::set_input_type(store, k, dtype);
  }
  for (std::uint32_t k = 0; k < store.output_count(); ++k) {
    names.push_back(detail::quote(store.output_terminals[k].name));
    if (store.output_terminals[k].name == name) detail::set_output_type(store, k, dtype);
  }
  if (!detail::is_in(names, detail::quote(name)))
    throw_invalid("there is no input or output ", detail::quote(name), "; there are ", detail::join(names));
  return Graph<>(module);
}

}  // namespace opmap
