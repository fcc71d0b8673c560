#pragma once

// Makes an instance of an op into a test case: a graph of one node, and inputs for it.

#include <algorithm>
#include <functional>
#include <map>

#include "opmap/ascend/detail/name_giver.hpp"
#include "opmap/ops/detail/file/import.hpp"
#include "opmap/verify/inputs.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::detail::cann {

inline Type declared_type(const TensorEntry& tensor) {
  Shape shape;
  for (const std::int64_t size : tensor.shape)
    shape.push_back(size >= 0 ? Dim(size) : Dim::symbol(cat(tensor.name, '_', shape.size())));
  return {tensor.dtype(), shape};
}

/// Dynamic sizes are as near to one number as their ranges allow, since the file does not say which are equal.
inline Ints chosen_sizes(const TensorEntry& tensor) {
  constexpr std::int64_t usual = 4;
  Ints sizes = tensor.shape;
  std::size_t next_range = 0;
  for (std::int64_t& size : sizes) {
    if (size >= 0) continue;
    const Ints range = tensor.ranges.empty() ? Ints{0, -1} : tensor.ranges[next_range++];
    size = std::max(range[0], range[1] < 0 ? usual : std::min(usual, range[1]));
  }
  return sizes;
}

/// Whether the element at a position of a blocked tensor is padding. Empty where its origin does not tell.
inline std::function<bool(std::int64_t)> padding_of(const TensorEntry& tensor, const Ints& sizes) {
  const Ints& origin = tensor.origin_shape;
  if (origin.size() < 2 || sizes.size() < 4 || is_in(origin, -1)) return {};
  if (element_count(sizes) == 0 || element_count(origin) == 0) return {};
  const std::int64_t c0 = sizes.back();
  const auto blocks = [](std::int64_t size, std::int64_t block) { return (size + block - 1) / block; };
  // A blocked axis has its blocks `stride` elements apart, and its lanes last.
  const auto is_beyond = [=](std::int64_t at, std::int64_t stride, std::int64_t size) {
    return (at / stride % blocks(size, c0) * c0) + (at % c0) >= size;
  };
  if (tensor.format() == "FRACTAL_NZ") {
    const std::int64_t m = origin[origin.size() - 2], k = origin.back(), rows = blocks(m, 16) * 16;
    if (Ints(sizes.end() - 4, sizes.end()) != Ints{blocks(k, c0), rows / 16, 16, c0}) return {};
    return [=](std::int64_t at) { return at / c0 % rows >= m || is_beyond(at, rows * c0, k); };
  }
  const std::string& order = tensor.origin_format;
  if (origin.size() != 4 || (order != "NCHW" && order != "NHWC" && order != "HWCN")) return {};
  const std::int64_t n = origin[order.find('N')], c = origin[order.find('C')];
  const std::int64_t h = origin[order.find('H')], w = origin[order.find('W')];
  if (tensor.format() == "NC1HWC0" && sizes == Ints{n, blocks(c, c0), h, w, c0})
    return [=](std::int64_t at) { return is_beyond(at, h * w * c0, c); };
  const std::int64_t rows = blocks(n, 16) * 16;
  if (tensor.format() != "FRACTAL_Z" || sizes != Ints{blocks(c, c0) * h * w, rows / 16, 16, c0}) return {};
  return [=](std::int64_t at) { return at / c0 % rows >= n || is_beyond(at, h * w * rows * c0, c); };
}

inline Tensor generated_input(const TensorEntry& tensor, std::uint64_t seed, Strings& notes) {
  const Ints sizes = chosen_sizes(tensor);
  const DType dtype = tensor.dtype();
  if (element_count(sizes) > std::size_t{1} << 27U)
    throw_unsupported("the input ", quote(tensor.name), " of shape ", sizes, " is too large to generate");
  if (!is_computable(dtype)) {
    notes.push_back(cat("inputs of ", dtype, " are all zero"));
    return Tensor::make_bytes(dtype, sizes, [](auto bytes) { std::fill(bytes.begin(), bytes.end(), std::byte{}); });
  }
  Tensor random = generate_tensor(dtype, sizes, seed);
  const auto is_padding = padding_of(tensor, sizes);
  if (!is_padding) {
    if (tensor.format().find("C0") != std::string::npos || tensor.format().starts_with("FRACTAL"))
      notes.push_back(cat("opmap cannot tell from an origin_shape what is padding in the ", tensor.format(), " input ",
                          quote(tensor.name), ", so all of it is random"));
    return random;
  }
  std::vector<double> elements = random.to_vector();
  for (std::size_t k = 0; k < elements.size(); ++k) {
    if (is_padding(static_cast<std::int64_t>(k))) elements[k] = 0;
  }
  return Tensor::of(dtype, sizes, elements);
}

/// Gives each tensor a name of its own. Those of a group x are x0, x1 and so on.
inline void name_values(OpEntry& op) {
  NameGiver names;
  std::map<std::string, int> group_sizes;
  for (const auto& [kind, side] : {std::pair{"input", &op.inputs}, {"output", &op.outputs}}) {
    int position = 0;
    for (TensorEntry& tensor : *side) {
      if (tensor.arity == Port::Arity::variadic && !tensor.name.empty()) tensor.name += cat(group_sizes[tensor.name]++);
      tensor.name = names.give(tensor.name, cat(kind, position++));
    }
  }
}

inline TestCase case_of(OpEntry op, const std::string& domain, Strings& notes) {
  name_values(op);
  FileGraph graph{.name = op.op};
  FileNode node{.name = op.name.empty() ? op.op : op.name, .domain = domain, .op_type = op.op};
  std::vector<Tensor> inputs;
  for (const TensorEntry& input : op.inputs) {
    const bool is_omitted = input.dtype() == DType::unknown;
    node.inputs.push_back(is_omitted ? "" : input.name);
    if (input.constant) {
      graph.initializers.push_back({input.name, input.constant});
    } else if (!is_omitted) {
      graph.inputs.push_back({input.name, declared_type(input)});
      inputs.push_back(generated_input(input, node.inputs.size(), notes));
    }
  }
  for (const TensorEntry& output : op.outputs) {
    node.outputs.push_back(output.name);
    graph.outputs.push_back({output.name, declared_type(output)});
  }
  for (const AttributeEntry& attribute : op.attributes)
    node.attributes.push_back({.name = attribute.name, .value = *attribute.value});
  graph.nodes.push_back(std::move(node));
  FileModel model{.ir_version = 10, .opsets = {{"", 21}, {domain, 1}}, .graph = std::move(graph)};
  return {Graph<>(import_model(std::move(model))), std::move(inputs)};
}

}  // namespace opmap::detail::cann
