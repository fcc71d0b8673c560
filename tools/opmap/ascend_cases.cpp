#include "ascend_cases.hpp"

#include <algorithm>
#include <functional>

#include "opmap/onnx/detail/files.hpp"
#include "opmap/onnx/detail/output_folder.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::command::ascend {
namespace {

using detail::cat, detail::quote;

Type declared_type(const TensorDesc& tensor) {
  Shape shape;
  for (const std::int64_t size : tensor.shape)
    shape.push_back(size >= 0 ? Dim(size) : Dim::symbol(cat(tensor.name, '_', shape.size())));
  return {tensor.dtypes[0], shape};
}

/// Dynamic sizes are as near to one number as their ranges allow, since the file does not say which are equal.
Ints chosen_sizes(const TensorDesc& tensor) {
  constexpr std::int64_t usual = 4;
  Ints sizes = tensor.shape;
  auto range = tensor.ranges.begin();
  for (std::int64_t& size : sizes) {
    if (size >= 0) continue;
    size = usual;
    if (range == tensor.ranges.end()) continue;
    const auto [low, high] = *range++;
    size = std::max(low, high < 0 ? usual : std::min(usual, high));
  }
  return sizes;
}

/// Whether the element at a position of a blocked tensor is padding. Empty where its origin does not tell.
std::function<bool(std::int64_t)> padding_of(const TensorDesc& tensor, const Ints& sizes) {
  const Ints origin = tensor.origin_shape.value_or(Ints());
  const std::string& format = tensor.formats[0];
  if (origin.size() < 2 || sizes.size() < 4 || std::count(origin.begin(), origin.end(), -1) > 0) return {};
  if (element_count(sizes) == 0 || element_count(origin) == 0) return {};
  const std::int64_t lanes = sizes.back();
  const auto blocks = [](std::int64_t size, std::int64_t block) { return (size + block - 1) / block; };
  if (format == "FRACTAL_NZ") {
    const std::int64_t m = origin[origin.size() - 2], k = origin.back(), m1 = blocks(m, 16), k1 = blocks(k, lanes);
    if (Ints(sizes.end() - 4, sizes.end()) != Ints{k1, m1, 16, lanes}) return {};
    return [=](std::int64_t at) {
      return at / lanes % (m1 * 16) >= m || (at / (lanes * m1 * 16) % k1 * lanes) + (at % lanes) >= k;
    };
  }
  const std::string& order = tensor.origin_format;
  if (origin.size() != 4 || (order != "NCHW" && order != "NHWC" && order != "HWCN")) return {};
  const std::int64_t n = origin[order.find('N')], c = origin[order.find('C')];
  const std::int64_t h = origin[order.find('H')], w = origin[order.find('W')];
  const std::int64_t c1 = blocks(c, lanes), n1 = blocks(n, 16);
  if (format == "NC1HWC0" && sizes == Ints{n, c1, h, w, lanes})
    return [=](std::int64_t at) { return (at / (lanes * h * w) % c1 * lanes) + (at % lanes) >= c; };
  if (format != "FRACTAL_Z" || sizes != Ints{c1 * h * w, n1, 16, lanes}) return {};
  return [=](std::int64_t at) {
    return at / lanes % (n1 * 16) >= n || (at / (lanes * n1 * 16 * h * w) * lanes) + (at % lanes) >= c;
  };
}

Tensor generated_input(const TensorDesc& tensor, std::uint64_t seed, Strings& notes) {
  const Ints sizes = chosen_sizes(tensor);
  const DType dtype = tensor.dtypes[0];
  if (element_count(sizes) > std::size_t{1} << 27U)
    throw_unsupported("the input ", quote(tensor.name), " of shape ", sizes, " is too large to generate");
  if (!is_computable(dtype)) {
    notes.push_back(cat("inputs of ", dtype, " are all zero"));
    return Tensor::make_bytes(dtype, sizes, [](auto bytes) { std::fill(bytes.begin(), bytes.end(), std::byte{}); });
  }
  Tensor random = generate_tensor(dtype, sizes, seed);
  const auto is_padding = padding_of(tensor, sizes);
  if (!is_padding) {
    if (tensor.formats[0].find("C0") != std::string::npos || tensor.formats[0].starts_with("FRACTAL"))
      notes.push_back(cat("no origin_shape tells what is padding in the ", tensor.formats[0], " input ",
                          quote(tensor.name), ", so all of it is random"));
    return random;
  }
  std::vector<double> elements = random.to_vector();
  for (std::size_t k = 0; k < elements.size(); ++k) {
    if (is_padding(static_cast<std::int64_t>(k))) elements[k] = 0;
  }
  return Tensor::of(dtype, sizes, elements);
}

}  // namespace

SingleOpCase make_case(const OpDesc& op, const std::string& domain, Strings& notes) {
  SingleOpCase made{{.ir_version = 10, .opsets = {{"", 21}, {domain, 1}}}, {}};
  detail::FileGraph& graph = made.model.graph;
  graph.name = op.op;
  detail::FileNode node{.name = op.name.empty() ? op.op : op.name, .domain = domain, .op_type = op.op};
  for (const TensorDesc& input : op.inputs) {
    node.inputs.push_back(input.dtypes.empty() ? "" : input.name);
    if (input.constant) {
      graph.initializers.push_back({input.name, input.constant});
    } else if (!input.dtypes.empty()) {
      graph.inputs.push_back({input.name, declared_type(input)});
      made.inputs.push_back({input.name, generated_input(input, node.inputs.size(), notes)});
    }
  }
  for (const TensorDesc& output : op.outputs) {
    node.outputs.push_back(output.name);
    graph.outputs.push_back({output.name, declared_type(output)});
  }
  for (const AttributeDesc& attribute : op.attributes)
    node.attributes.push_back({.name = attribute.name, .value = *attribute.value});
  graph.nodes.push_back(std::move(node));
  return made;
}

void save_case(const SingleOpCase& made, const std::filesystem::path& folder) {
  detail::wire::case_folder(folder).write([&](const std::filesystem::path& staging) {
    const std::filesystem::path data = staging / "test_data_set_0";
    detail::wire::make_folder(data);
    detail::write_model_file(made.model, staging / "model.onnx");
    for (std::size_t k = 0; k < made.inputs.size(); ++k)
      detail::write_tensor_file(made.inputs[k], data / cat("input_", k, ".pb"));
  });
}

}  // namespace opmap::command::ascend
