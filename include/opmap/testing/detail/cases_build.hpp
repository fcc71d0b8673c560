#pragma once

// Turns a draft into a graph of one node, with or without elements.

#include <algorithm>
#include <cmath>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/print.hpp"
#include "opmap/layout/packing.hpp"
#include "opmap/lower/detail/target_table.hpp"
#include "opmap/testing/case.hpp"
#include "opmap/testing/detail/cases_draft.hpp"

namespace opmap::detail::cases {

inline constexpr std::size_t most_elements = std::size_t{1} << 20U;

/// What elements are drawn from. They are tried in this order, until the op's results are finite.
enum class Domain : std::uint8_t { any, positive_after_first, positive, below_one, above_one, count };

inline void require_few_elements(const Ints& shape) {
  const std::size_t count = element_count(shape);
  if (count == 0) throw_unsupported("the shape ", shape, " is empty");
  if (count > most_elements) throw_unsupported("the shape ", shape, " has over ", most_elements, " elements");
}

/// The size of the axis that a node's indices are likely to be about.
inline std::int64_t indexed_size(const Draft& draft) {
  const Ints& x = draft.inputs[0].shape;
  const auto* axis = std::get_if<std::int64_t>(find_attribute(draft.attributes, "axis"));
  if (axis != nullptr && *axis >= 0 && *axis < std::ssize(x)) return x[static_cast<std::size_t>(*axis)];
  return x.empty() ? 1 : *std::min_element(x.begin(), x.end());
}

class GraphMaker {
 public:
  GraphMaker(Rng& rng, const Demands& demands, const TargetTable& target)
      : rng_(rng), demands_(demands), target_(target) {}

  /// Large constants are zeros. Throws if the op's shape rule rejects the node.
  Graph<> outline(const Draft& draft) {
    std::vector<Tensor> unused;
    return Graph<>(build(draft, std::nullopt, unused));
  }

  /// Throws if the kernel rejects the node. Some check what their shape rules do not.
  void try_out(const Draft& draft) {
    std::vector<Tensor> inputs;
    const Graph<> graph(build(draft, Domain::above_one, inputs));
    static_cast<void>(evaluate(graph, inputs));
  }

  /// Throws if the node has no finite results.
  testing::Case<AnyOp> finish(const Draft& draft) {
    std::string why;
    // A negative float has no defined value as an unsigned integer.
    const bool is_cast = demands_.descriptor.id == op_id<ops::Cast> || demands_.descriptor.id == op_id<ops::CastLike>;
    const bool is_unsigned = is_cast && is_unsigned_integer(outline(draft).nodes()[0].output().dtype());
    for (int domain = is_unsigned ? int(Domain::positive) : 0; domain < int(Domain::count); ++domain) {
      std::vector<Tensor> inputs;
      const Graph<> graph = GraphBuilder<>(build(draft, static_cast<Domain>(domain), inputs)).finish();
      try {
        std::vector<Tensor> expected = evaluate(graph, inputs);
        for (const Tensor& result : expected) require_telling(result);
        return {describe(graph.nodes()[0]), graph, std::move(inputs), std::move(expected)};
      } catch (const Error& error) {
        why = error.what();
      }
    }
    throw_unsupported(why);
  }

 private:
  static void require_telling(const Tensor& result) {
    require_few_elements(result.shape());
    if (!is_float(result.dtype())) return;
    for (const double element : result.to_vector()) {
      if (!std::isfinite(element)) throw_unsupported("its results are not finite");
    }
  }

  static std::string describe(const AnyNode& node) {
    const auto types = [](const Values& values) {
      Strings texts;
      for (const Value value : values) {
        const bool is_list = value.is_constant() && is_integer(value.dtype()) && value.rank() <= 1;
        texts.push_back(!value    ? "_"
                        : is_list ? cat("constant ", value.constant())
                                  : cat(value.is_constant() ? "constant " : "", value.type()));
      }
      return join(texts);
    };
    return cat(show_op(node), '(', types(node.inputs()), ") -> ", types(node.outputs()));
  }

  static std::string value_name(std::span<const Port> ports, std::size_t position) {
    const Port& port = *port_at(ports, position);
    return port.repeats() ? cat(port.name, position) : std::string(port.name);
  }

  /// As in a grouped convolution, the groups multiply the channels, the filters and the biases.
  [[nodiscard]] static Ints whole_shape(const Draft& draft, std::size_t position) {
    Ints shape = draft.inputs[position].shape;
    for (const char* name : {"group", "groups"}) {
      const auto* groups = std::get_if<std::int64_t>(find_attribute(draft.attributes, name));
      const std::size_t axis = position == 0 ? 1 : 0;
      if (groups != nullptr && !draft.is_literal && axis < shape.size() && *groups > 1 && *groups < (1 << 20))
        shape[axis] *= *groups;
    }
    require_few_elements(shape);
    return shape;
  }

  /// Blocks hide a tensor's sizes, so such ops have them as attributes: in the order of the blocked inputs, we guess.
  [[nodiscard]] Attributes with_hidden_shapes(const Draft& draft) const {
    Attributes attributes = draft.attributes;
    if (draft.is_literal) return attributes;
    const std::shared_ptr<void> defaults = default_op(demands_.descriptor);
    std::size_t position = 0;
    for (const Field& field : fields_of(demands_.descriptor, defaults.get())) {
      if (field.codec->kind != AttributeKind::integers || !mentions(field.name, {"size", "shape", "dims"}) ||
          mentions(field.name, {"kernel", "window", "out"}))
        continue;
      while (position < draft.inputs.size() && demands_.input_port(position).layout.blocks.empty()) ++position;
      if (position == draft.inputs.size()) break;
      std::erase_if(attributes, [&](const Attribute& each) { return each.name == field.name; });
      attributes.push_back({std::string(field.name), whole_shape(draft, position++)});
    }
    return attributes;
  }

  double draw(const Draft& draft, std::size_t position, Domain domain) {
    const Port& port = demands_.input_port(position);
    const DType dtype = draft.inputs[position].dtype;
    const bool is_positive = domain >= Domain::positive || (position > 0 && domain == Domain::positive_after_first) ||
                             is_unsigned_integer(dtype);
    if (dtype == boolean) return rng_.chance(0.5) ? 1 : 0;
    if (is_integer(dtype) && position > 0 && holds_indices(port)) {
      const std::int64_t size = domain > Domain::positive ? 1 : indexed_size(draft);
      const bool may_be_negative =
          !is_positive && demands_.schema().standard_index >= 0 && mentions(port.name, {"indices"});
      return static_cast<double>(rng_.between(may_be_negative ? -size : 0, size - 1));
    }
    if (is_integer(dtype)) {
      const std::int64_t number = rng_.between(is_positive ? 0 : -9, domain == Domain::any ? 9 : 3);
      return static_cast<double>(number == 0 && position > 0 ? 1 : number);  // it may be a divisor
    }
    if (domain == Domain::below_one) return 0.05 + (0.9 * rng_.unit());
    if (domain == Domain::above_one) return 1 + (2 * rng_.unit());
    return is_positive || mentions(port.name, {"_scale", "var"}) ? 0.1 + (2.9 * rng_.unit()) : (6 * rng_.unit()) - 3;
  }

  Tensor elements(const Draft& draft, std::size_t position, const Ints& shape, Domain domain) {
    const Input& input = draft.inputs[position];
    const Bounds bounds = demands_.on(Kind::values, demands_.input_port(position).name);
    if (input.list) return Tensor::of(input.dtype, shape, *input.list);
    if (input.given && input.given.dtype() == input.dtype && input.given.shape() == shape) return input.given;
    if (!is_computable(input.dtype)) {
      const std::size_t end = !bounds.empty() ? 1 : bit_width(input.dtype) == 8 ? 64 : 256;  // NaNs lie above 64
      return Tensor::make_bytes(input.dtype, shape, [&](std::span<std::byte> bytes) {
        for (std::byte& byte : bytes) byte = static_cast<std::byte>(rng_.below(end));
      });
    }
    std::vector<double> numbers(element_count(shape));
    for (double& number : numbers) {
      number = draw(draft, position, domain);
      if (!allow(bounds, number)) number = nearest_allowed(bounds, number, !is_float(input.dtype)).value_or(number);
    }
    return Tensor::of(input.dtype, shape, numbers);
  }

  /// The graph that brings a tensor from ONNX's order into the port's layout.
  static Graph<> storing(const Port& port, DType dtype, const Ints& shape) {
    const auto module = std::make_shared<Module>();
    GraphBuilder<> b(module);
    b.output("y", to_layout(b, b.input("x", dtype, Shape(shape.begin(), shape.end())), port.layout));
    return Graph<>(module);
  }

  /// Without a domain, only what a limit or a shape rule may read is drawn.
  Tensor stored(const Draft& draft, std::size_t position, std::optional<Domain> domain) {
    const Port& port = demands_.input_port(position);
    const DType dtype = draft.inputs[position].dtype;
    Ints shape = whole_shape(draft, position);
    const bool is_read = domain || demands_.has(Kind::values, port) ||
                         (draft.inputs[position].is_constant && element_count(shape) <= max_contents);
    const Tensor tensor = is_read ? elements(draft, position, shape, domain.value_or(Domain::any)) : Tensor();
    if (!port.layout.is_plain() && !draft.is_literal) {
      const Graph<> conversion = storing(port, dtype, shape);
      if (tensor) return evaluate(conversion, {tensor})[0];
      shape = static_sizes(conversion.outputs()[0].value.shape()).value();
    }
    const auto clear = [](std::span<std::byte> bytes) { std::fill(bytes.begin(), bytes.end(), std::byte{0}); };
    return tensor ? tensor : Tensor::make_bytes(dtype, shape, clear);
  }

  std::shared_ptr<Module> build(const Draft& draft, std::optional<Domain> domain, std::vector<Tensor>& inputs) {
    const Schema& schema = demands_.schema();
    auto module = std::make_shared<Module>();
    module->context.references = target_.references;
    module->context.index_dtype = target_.index_dtype;
    GraphBuilder<> b(module);
    Arguments arguments;
    for (std::size_t k = 0; k < draft.inputs.size(); ++k) {
      if (!draft.inputs[k].is_present) continue;
      arguments.inputs.resize(k);
      const Tensor tensor = stored(draft, k, domain);
      if (draft.inputs[k].is_constant) {
        arguments.add(tensor);
      } else {
        arguments.add(b.input(value_name(schema.inputs, k), Type(tensor)));
        inputs.push_back(tensor);
      }
    }
    BuilderBase base(module->main, boundary, no_record);
    const Values results = base.add(demands_.descriptor, make_op(demands_.descriptor, with_hidden_shapes(draft)),
                                    arguments, draft.output_count);
    for (std::size_t k = 0; k < results.size(); ++k) {
      const Value y = results[k];
      // A shape rule hides the refusal of a reference decomposition; this throws it.
      if (!y.has_rank() && has_reference(*y.producer())) static_cast<void>(reference_as_module(*y.producer()));
      if (const auto sizes = y.has_rank() ? static_sizes(y.shape()) : std::nullopt) require_few_elements(*sizes);
      if (!demands_.has(Kind::unused, *port_at(schema.outputs, k))) b.output(value_name(schema.outputs, k), y);
    }
    return module;
  }

  Rng& rng_;
  const Demands& demands_;
  const TargetTable& target_;
};

/// A draft that gives this node again. Throws unless its inputs are tensors of static shapes.
inline Draft draft_of(const AnyNode& node) {
  Draft draft{.attributes = node.attributes(), .output_count = node.output_count(), .is_literal = true};
  for (const Value value : node.inputs()) {
    Input& input = draft.inputs.emplace_back();
    if (!value) continue;
    const auto sizes = value.has_rank() ? static_sizes(value.shape()) : std::nullopt;
    if (!sizes || value.type().kind != Type::Kind::tensor)
      throw_invalid("the example's ", node.label(), " reads ", value.type(), ", which is no tensor of a static shape");
    input = {.is_present = true, .is_constant = value.is_constant(), .dtype = value.dtype(), .shape = *sizes};
    if (value.is_constant()) input.given = value.constant();
  }
  return draft;
}

}  // namespace opmap::detail::cases
