#include "source_model.hpp"

#include <cmath>
#include <limits>
#include <ranges>

#include <fnmatch.h>

#include "descriptions.hpp"
#include "opmap/core/detail/parse_number.hpp"
#include "opmap/core/parse_dim.hpp"
#include "opmap/describe/detail/layout_names.hpp"
#include "opmap/describe/detail/words.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/layout/io_layout.hpp"
#include "opmap/onnx.hpp"
#include "opmap/rewrite/fixed_cache.hpp"
#include "opmap/rewrite/interface.hpp"

namespace opmap::command {
namespace {

using detail::quote;

/// A name may hold '=', and a value cannot.
std::pair<std::string, std::string> split_assignment(const std::string& text, std::string_view form) {
  const std::size_t sign = text.rfind('=');
  if (sign == std::string::npos || sign == 0) throw_invalid("expected ", form, ", not ", quote(text));
  return {text.substr(0, sign), text.substr(sign + 1)};
}

Shape parse_shape(std::string_view text) {
  Shape shape;
  for (std::size_t start = 0; !text.empty() && start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    shape.push_back(parse_dim(text.substr(start, end - start)));
    start = end + 1;
  }
  return shape;
}

/// LO:HI, where either may be left out.
DimBounds parse_range(const std::string& text) {
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) throw_invalid("expected a range LO:HI, not ", quote(text));
  const auto parse_end = [&](const std::string& end, std::int64_t otherwise) {
    const std::int64_t size = end.empty() ? otherwise : parse_dim(end).constant().value_or(-1);
    if (size < 0) throw_invalid("the ends of a range are sizes, unlike ", quote(end));
    return size;
  };
  return {parse_end(text.substr(0, colon), 0), parse_end(text.substr(colon + 1), DimBounds().high)};
}

DType parse_io_type(const std::string& text) {
  const DType dtype = detail::parse_dtype(text);
  if (!is_computable(dtype)) throw_invalid("an input or output cannot be changed to ", dtype);
  return dtype;
}

template <class Number>
Number parse_number(std::string_view text) {
  const std::optional<Number> number = detail::parse_number<Number>(text);
  if (!number)
    throw_invalid("expected ", std::is_integral_v<Number> ? "an integer" : "a number", ", not ", quote(text));
  return *number;
}

/// One number fills the input. Several are its elements, in order.
template <class Number>
Tensor parse_elements(Value input, const std::string& text) {
  std::vector<Number> numbers;
  for (const auto word : std::views::split(text, ','))
    numbers.push_back(parse_number<Number>({word.begin(), word.end()}));
  const bool is_list = input.has_rank() && input.rank() == 1;
  std::optional<Ints> shape = input.has_rank() ? static_sizes(input.shape()) : std::nullopt;
  if (!shape && !is_list) throw_invalid("the input is ", input.type(), ", and --input-shape must fix its sizes");
  if (!shape) shape = Ints{std::ssize(numbers)};
  const std::size_t count = element_count(*shape);
  if (numbers.size() == 1) numbers.resize(count, Number(numbers[0]));
  if (numbers.size() != count) throw_invalid("the input has ", count, " elements, not ", numbers.size());
  Tensor tensor = Tensor::of(input.dtype(), *shape, numbers);
  if (std::is_integral_v<Number> && tensor.to_vector<Number>() != numbers)
    throw_invalid(quote(text), " does not fit ", input.dtype());
  return tensor;
}

std::vector<IoLayout> io_layouts(const Source& source) {
  std::vector<IoLayout> layouts;
  for (const std::string& text : source.layout.io) {
    const bool is_named = text.find('=') != std::string::npos;
    const auto [name, layout] =
        is_named ? split_assignment(text, "--io-layout NAME=LAYOUT") : std::pair(std::string(), text);
    layouts.push_back({detail::parse_layout(layout), name});
  }
  return layouts;
}

}  // namespace

Graph<> load_with_own_inputs(const Source& source) {
  Graph<> graph = load_model(source.model, source.bytes, source.caps);
  warn_of_near_misses(graph, load_descriptions(source.op_descriptions));
  if (source.freezes_initializers) graph = with_frozen_initializers(std::move(graph));
  if (!source.outputs.empty()) graph = with_outputs(std::move(graph), source.outputs);
  for (const std::string& assignment : source.dim_ranges) {
    const auto [name, range] = split_assignment(assignment, "--dim-range NAME=LO:HI");
    graph = with_dim_range(std::move(graph), name, parse_range(range));
  }
  for (const std::string& assignment : source.dims) {
    const auto [name, value] = split_assignment(assignment, "--dim NAME=EXPRESSION");
    graph = with_dim(std::move(graph), name, parse_dim(value));
  }
  std::vector<std::pair<std::string, Shape>> shapes;
  for (const std::string& assignment : source.input_shapes) {
    const auto [name, shape] = split_assignment(assignment, "--input-shape NAME=1,3,224,224");
    shapes.emplace_back(name, parse_shape(shape));
  }
  if (!shapes.empty()) graph = with_input_shapes(std::move(graph), shapes);
  if (source.cache_length) graph = with_fixed_cache(graph, *source.cache_length, source.tokens);
  for (const std::string& assignment : source.input_ranges) {
    const auto [name, range] = split_assignment(assignment, "--input-range NAME=LO:HI");
    const std::size_t colon = range.find(':');
    if (colon == std::string::npos) throw_invalid("expected a range LO:HI, not ", quote(range));
    graph = with_input_range(std::move(graph), name, parse_number<double>(range.substr(0, colon)),
                             parse_number<double>(range.substr(colon + 1)));
  }
  return graph;
}

std::map<std::string, DType> take_integer_ends(Source& source) {
  std::map<std::string, DType> ends;
  if (source.io_types.empty() || !source.precision.name.starts_with("int8")) return ends;
  const Graph<> own = load_with_own_inputs(source);
  std::erase_if(source.io_types, [&](const std::string& assignment) {
    const auto [name, text] = split_assignment(assignment, "--io-type NAME=DTYPE");
    const DType dtype = parse_io_type(text);
    bool is_real = false;
    for (const Value input : own.inputs()) is_real = is_real || (input.name() == name && input.dtype() == f32);
    for (const auto& output : own.outputs()) is_real = is_real || (output.name == name && output.value.dtype() == f32);
    if (is_real && (dtype == i8 || dtype == u8)) ends[name] = dtype;
    return ends.contains(name);
  });
  return ends;
}

std::vector<std::pair<std::string, Tensor>> pinned_inputs(const Graph<>& own, const Source& source) {
  std::vector<std::pair<std::string, Tensor>> pinned;
  for (const std::string& assignment : source.input_values) {
    const auto [name, text] = split_assignment(assignment, "--input-value NAME=NUMBER[,...]");
    const Values inputs = own.inputs();
    const auto input = std::ranges::find(inputs, name, &Value::name);
    try {
      if (input == inputs.end()) throw_invalid("there is no such input");
      if (!is_computable(input->dtype())) throw_invalid("the input is ", input->type());
      pinned.emplace_back(name, is_float(input->dtype()) ? parse_elements<double>(*input, text)
                                                         : parse_elements<std::int64_t>(*input, text));
    } catch (const Error& error) {
      throw error.within("--input-value " + quote(name));
    }
  }
  return pinned;
}

Graph<> load(const Source& source) {
  Graph<> graph = load_with_own_inputs(source);
  for (const auto& [name, value] : pinned_inputs(graph, source))
    graph = with_input_value(std::move(graph), name, value);
  for (const std::string& assignment : source.io_types) {
    const auto [name, dtype] = split_assignment(assignment, "--io-type NAME=DTYPE");
    graph = with_io_type(std::move(graph), name, parse_io_type(dtype));
  }
  const std::vector<IoLayout> layouts = io_layouts(source);
  return layouts.empty() ? std::move(graph) : with_io_layouts(std::move(graph), layouts);
}

Tensor in_input_layout(const Tensor& tensor, const std::string& name, const Source& source) {
  std::vector<IoLayout> layouts = io_layouts(source);
  const bool is_named = lists::any_of(layouts, [&](const IoLayout& each) { return each.name == name; });
  std::erase_if(layouts, [&](const IoLayout& each) {
    return is_named ? each.name != name : !each.name.empty() || !detail::layouts::fits_rank(each.layout, tensor.rank());
  });
  if (layouts.empty()) return tensor;
  GraphBuilder<> b;
  b.output(name, b.constant(tensor));
  return evaluate(with_io_layouts(b.finish(), layouts), {})[0];
}

NodeFilter nodes_named(const Graph<>& graph, const Strings& patterns, std::string_view option) {
  const auto names = [](const std::string& pattern, const AnyNode& node) {
    return lists::any_of(node.sources(), [&](const std::string& name) {
      return name == pattern || ::fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
    });
  };
  for (const std::string& pattern : patterns) {
    bool is_found = false;
    detail::for_each_node_in(detail::module_of(graph).main,
                             [&](const AnyNode& node) { is_found = is_found || names(pattern, node); });
    if (!is_found) throw_invalid(option, ' ', quote(pattern), " names no node of the model");
  }
  if (patterns.empty()) return {};
  return [=](const AnyNode& node) {
    return lists::any_of(patterns, [&](const std::string& pattern) { return names(pattern, node); });
  };
}

}  // namespace opmap::command
