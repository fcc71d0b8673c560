#pragma once

// Variants are standard ops with port layouts, in the domain opmap.layout. Their descriptors are made at run time.

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "opmap/layout/packing.hpp"

namespace opmap::detail::layouts {

/// The attributes of the standard op, and then its own.
struct Variant {
  const OpDescriptor* base = nullptr;
  std::shared_ptr<void> op{};
  Strings input_formats{};  ///< The tags of the ports' layouts.
  Strings output_formats{};
  std::optional<Ints> input_sizes{};  ///< What Unpack needs, for one blocked input after the other.
  std::optional<Ints> output_sizes{};
};

constexpr OpId variant_id(OpId standard) { return hash_text("opmap.layout") + standard; }

inline std::shared_ptr<void> copy_variant(const void* op) {
  Variant copy = op != nullptr ? *static_cast<const Variant*>(op) : Variant();
  if (copy.op) copy.op = copy.base->copy(copy.op.get());
  return std::make_shared<Variant>(std::move(copy));
}

/// The defaults are made without a descriptor, and so learn only here which op they are of.
inline void complete_variant(void* op, Normalization& normalization) {
  Variant& variant = *static_cast<Variant*>(op);
  if (variant.base != nullptr) return;
  const AnyNode node = normalization.node();
  variant.base = op_cast<Variant>(Access::data(node).op.get()).base;
  variant.op = default_op(*variant.base);
}

inline void list_variant_fields(void* op, std::vector<Field>& fields) {
  Variant& variant = *static_cast<Variant*>(op);
  if (variant.op) variant.base->fields(variant.op.get(), fields);
  fields.push_back({"input_formats", &field_codec<Strings>, &variant.input_formats, true});
  fields.push_back({"output_formats", &field_codec<Strings>, &variant.output_formats, true});
  fields.push_back({"input_sizes", &field_codec<std::optional<Ints>>, &variant.input_sizes, false});
  fields.push_back({"output_sizes", &field_codec<std::optional<Ints>>, &variant.output_sizes, false});
}

/// Takes from `sizes` those of a port. Empty unless it is blocked.
inline Ints take_sizes(std::optional<Ints>& sizes, const Layout& layout, const std::string& tag) {
  if (is_permutation(layout) || tag == "plain") return {};
  const auto end = sizes->begin() + parse_format(tag).rank();
  Ints taken(sizes->begin(), end);
  sizes->erase(sizes->begin(), end);
  return taken;
}

/// The standard op between conversions.
inline Replacement variant_reference(BuilderBase& base, const AnyNode& node) {
  Variant variant = op_cast<Variant>(Access::data(node).op.get());
  Builder<AnyOp> b(base);
  Arguments arguments;
  for (std::size_t k = 0; k < node.input_count(); ++k) {
    const Layout& layout = port_at(node.schema().inputs, k)->layout;
    const Ints sizes = take_sizes(variant.input_sizes, layout, variant.input_formats[k]);
    arguments.add(from_layout(b, node.input(k), layout, Shape(sizes.begin(), sizes.end())));
  }
  Values results = base.add(*variant.base, variant.op, arguments, node.output_count());
  for (std::size_t k = 0; k < results.size(); ++k) {
    const Layout& layout = port_at(node.schema().outputs, k)->layout;
    // In a part of the model, an input such as the sizes of a Resize may no longer tell these. The store is the
    // builder's.
    auto& shape = const_cast<ValueData&>(Access::data(results[k])).type.shape;
    const Ints sizes = take_sizes(variant.output_sizes, layout, variant.output_formats[k]);
    for (std::size_t axis = 0; shape && axis < sizes.size(); ++axis) {
      if (sizes[axis] > 0) shape->at(axis) = sizes[axis];
    }
    if (node.output(k)) results[k] = to_layout(b, results[k], layout);
  }
  return results;
}

/// Makes one descriptor for each op and choice of layouts, which the model then keeps alive.
class Variants {
 public:
  explicit Variants(Context& context) : context_(context) {}

  /// The node as its variant between conversions. `ports` has a layout for each port of the op, inputs first.
  Replacement add(BuilderBase& base, const AnyNode& node, const std::vector<Layout>& ports) {
    const NodeData& data = Access::data(node);
    const OpDescriptor& descriptor = descriptor_for(*data.descriptor, ports);
    Variant variant{data.descriptor, data.op ? data.descriptor->copy(data.op.get()) : nullptr};
    Builder<AnyOp> b(base);
    Arguments arguments;
    for (std::size_t k = 0; k < node.input_count(); ++k) {
      const Value x = node.input(k);
      const Layout& layout = port_at(descriptor.schema->inputs, k)->layout;
      describe_port(layout, x, variant.input_formats, variant.input_sizes);
      arguments.add(to_layout(b, x, layout));
    }
    Values old = node.outputs();
    if (node.is<ops::MaxPool>() && old.size() > 1) {
      if (old[1] && old[1].use_count() > 0) return refuse("its indices count in ONNX's order");
      old.pop_back();
    }
    for (std::size_t k = 0; k < old.size(); ++k)
      describe_port(port_at(descriptor.schema->outputs, k)->layout, old[k], variant.output_formats,
                    variant.output_sizes);
    Values results = base.add(descriptor, std::make_shared<Variant>(std::move(variant)), arguments, old.size());
    for (std::size_t k = 0; k < old.size(); ++k) {
      const Layout& layout = port_at(descriptor.schema->outputs, k)->layout;
      if (old[k] && !layout.is_plain()) results[k] = from_layout(b, results[k], layout, old[k].shape());
    }
    return results;
  }

 private:
  struct Made {
    std::vector<Layout> ports;
    Schema schema;
    OpDescriptor descriptor;
  };

  static void describe_port(const Layout& layout, Value x, Strings& tags, std::optional<Ints>& sizes) {
    if (!x || layout.is_plain()) {
      tags.emplace_back("plain");
      return;
    }
    const Format format(layout, x.shape().size(), x.dtype());
    tags.push_back(to_string(format));
    if (format.only_permutes()) return;
    if (!sizes) sizes.emplace();
    for (const std::int64_t size : format.hidden_sizes(x.shape())) sizes->push_back(size);
  }

  const OpDescriptor& descriptor_for(const OpDescriptor& base, const std::vector<Layout>& ports) {
    for (const Made* made : made_) {
      if (made->descriptor.id == variant_id(base.id) && made->ports == ports) return made->descriptor;
    }
    const auto made = std::make_shared<Made>(Made{ports, {.domain = "opmap.layout", .name = base.schema->name}, {}});
    auto next = ports.begin();
    const auto laid_out = [&](Port port) {
      port.layout = *next++;
      return port;
    };
    for (const Port& port : base.schema->inputs) made->schema.inputs.push_back(laid_out(port));
    for (const Port& port : base.schema->outputs) made->schema.outputs.push_back(laid_out(port));
    made->schema.random = base.schema->random;
    made->descriptor = {.schema = &made->schema,
                        .id = variant_id(base.id),
                        .copy = &copy_variant,
                        .fields = &list_variant_fields,
                        .infer = &infer_by_reference,
                        .normalize = &complete_variant,
                        .reference = &variant_reference};
    context_.descriptor_owners.push_back(made);
    made_.push_back(made.get());
    return made->descriptor;
  }

  Context& context_;
  std::vector<const Made*> made_;
};

}  // namespace opmap::detail::layouts
