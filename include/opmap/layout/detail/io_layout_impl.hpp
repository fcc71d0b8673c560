#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/layout/io_layout_options.hpp"
#include "opmap/layout/packing.hpp"

namespace opmap {

namespace detail::layouts {

inline Builder<AnyOp> io_builder(Store& store, NodeId before, const std::string& name) {
  return Builder<AnyOp>(store, before, store.context().history.add({.name = name, .op = "IoLayout"}));
}

inline void declare_io_layout(Terminal& terminal, const Format& format, Value logical) {
  const std::optional<Shape>& declared = terminal.declared.shape;
  const bool keeps_names = declared && std::ssize(*declared) == format.rank() && format.only_permutes();
  terminal.declared.shape = format.stored_shape(keeps_names ? *declared : logical.shape());
  terminal.encoded_type = nullptr;
}

inline void set_input_layout(Store& store, std::size_t index, const Layout& layout) {
  Terminal& terminal = store.input_terminals[index];
  const Value input(store, store.inputs()[index]);
  const Format format = format_for(layout, input);
  declare_io_layout(terminal, format, input);
  terminal.logical_shape = input.shape();
  const std::vector<Use> uses = Access::data(input).uses;
  const Type old = std::exchange(store.value(input.id()).type, Type(input.dtype(), format.stored_shape(input.shape())));
  Builder<AnyOp> b = io_builder(store, store.node(boundary).next, terminal.name);
  const Value restored = from_layout(b, input, layout, *old.shape);
  for (const Use use : uses) store.set_operand(use.node, use.slot, restored.id());
}

inline void set_output_layout(Store& store, std::uint32_t index, const Layout& layout) {
  Terminal& terminal = store.output_terminals[index];
  const Value output(store, store.output(index));
  declare_io_layout(terminal, format_for(layout, output), output);
  Builder<AnyOp> b = io_builder(store, boundary, terminal.name);
  const auto is_namesake = [&](const Terminal& input) { return input.name == terminal.name; };
  const auto input = std::find_if(store.input_terminals.begin(), store.input_terminals.end(), is_namesake);
  store.set_operand(boundary, index,
                    input != store.input_terminals.end()
                        ? store.inputs()[static_cast<std::size_t>(input - store.input_terminals.begin())]
                        : to_layout(b, output, layout).id());
}

/// The one of `wanted` that is for this input or output, or null. One that names it comes before one without a name.
inline const IoLayout* layout_for(const Terminal& terminal, const Type& type, const std::vector<IoLayout>& wanted) {
  const auto fits = [&](const Layout& layout) {
    return type.kind == Type::Kind::tensor && type.shape && fits_rank(layout, type.shape->size()) &&
           !terminal.default_value;
  };
  const bool is_named = any_of(wanted, [&](const IoLayout& each) { return each.name == terminal.name; });
  const IoLayout* chosen = nullptr;
  for (const IoLayout& each : wanted) {
    if (is_named ? each.name != terminal.name : !each.name.empty() || !fits(each.layout)) continue;
    if (chosen != nullptr) throw_invalid(quote(terminal.name), " is given two layouts");
    if (!fits(each.layout))
      throw_invalid(quote(terminal.name), " is ", type, terminal.default_value ? " with a default" : "",
                    ", which cannot have this layout");
    chosen = &each;
  }
  return chosen;
}

}  // namespace detail::layouts

OPMAP_COMPILED_ONCE Graph<> with_io_layouts(Graph<> graph, const std::vector<IoLayout>& wanted) {
  using namespace detail::layouts;
  const auto module = detail::take_module(std::move(graph));
  detail::Store& store = module->main;
  std::vector<const IoLayout*> chosen;
  for (std::size_t k = 0; k < store.inputs().size(); ++k)
    chosen.push_back(layout_for(store.input_terminals[k], store.value(store.inputs()[k]).type, wanted));
  for (std::size_t k = 0; k < store.output_count(); ++k)
    chosen.push_back(layout_for(store.output_terminals[k], store.value(store.output(k)).type, wanted));
  for (const IoLayout& each : wanted) {
    if (detail::count_of(chosen, &each) > 0) continue;
    throw_invalid("there is no input or output ",
                  each.name.empty() ? detail::cat("of rank ", each.layout.axes.size(), " for the layout without a name")
                                    : detail::quote(each.name));
  }
  const std::size_t inputs = store.inputs().size();
  for (std::size_t k = 0; k < chosen.size(); ++k) {
    if (chosen[k] != nullptr && k < inputs) set_input_layout(store, k, chosen[k]->layout);
    if (chosen[k] != nullptr && k >= inputs)
      set_output_layout(store, static_cast<std::uint32_t>(k - inputs), chosen[k]->layout);
  }
  return Graph<>(module);
}

}  // namespace opmap
