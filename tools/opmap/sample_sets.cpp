#include "sample_sets.hpp"

#include <algorithm>
#include <set>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/rewrite/interface.hpp"
#include "output.hpp"
#include "source_model.hpp"
#include "tensor_files.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
using detail::cat, detail::quote;

/// The path itself if it is one set or a stack, or else what it holds.
Paths sample_files(const Graph<>& graph, const fs::path& path, Paths& unused) {
  const auto holds_inputs = [&](const fs::path& folder) {
    return fs::is_directory(folder) &&
           lists::any_of(sorted_entries(folder), [&](const fs::path& file) { return is_input_file(graph, file); });
  };
  if (!fs::is_directory(path) || holds_inputs(path)) return {path};
  Paths samples, others;
  for (const fs::path& entry : sorted_entries(path)) {
    const bool is_array = entry.extension() == ".npy" || entry.extension() == ".npz";
    const bool is_hidden = entry.filename().string().starts_with('.');
    ((is_array || holds_inputs(entry)) && !is_hidden ? samples : others).push_back(entry);
  }
  if (samples.empty()) return {path};
  unused = std::move(others);
  return samples;
}

void warn_of_unused(const fs::path& folder, const Paths& unused) {
  constexpr std::size_t most_named = 5;

  if (unused.empty()) return;
  Strings names;
  for (std::size_t k = 0; k < std::min(unused.size(), most_named); ++k)
    names.push_back(quote(unused[k].lexically_relative(folder).string()));
  const std::string more = unused.size() > most_named ? cat(" and ", unused.size() - most_named, " more") : "";
  warn(cat("no input is read from ", detail::join(names), more, " in ", quote(folder.string())));
}

/// Floats are rounded, and integers must fit.
Tensor converted_for(Value input, const Tensor& tensor) {
  const DType to = input.dtype();
  if (tensor.dtype() == to) return tensor;
  const std::vector<double> numbers = tensor.to_vector();
  Tensor converted = is_float(tensor.dtype()) ? Tensor::of(to, tensor.shape(), numbers)
                                              : Tensor::of(to, tensor.shape(), tensor.to_vector<std::int64_t>());
  const bool fits = is_float(to) ? converted.has_infinity() == tensor.has_infinity() : converted.to_vector() == numbers;
  if (!fits) throw_invalid("its numbers for the input ", input.label(), " do not fit ", to);
  return converted;
}

/// Integers for a float input are likely pixels that were never scaled.
Tensor in_dtype_of(Value input, const Tensor& tensor) {
  const DType from = tensor.dtype(), to = input.dtype();
  if (from == to || to == DType::unknown) return tensor;
  if (!is_computable(from) || !is_computable(to) || is_float(from) != is_float(to))
    throw_invalid("it has ", from, " for the input ", input.label(), ", which is ", to);
  return converted_for(input, tensor);
}

bool fits_shape(Value input, const Ints& shape) {
  const auto fits = [](const Dim& dim, std::int64_t size) { return dim.constant().value_or(size) == size; };
  return !input.has_rank() || std::ranges::equal(input.shape(), shape, fits);
}

/// That of its rows or of its batches if those fit, or else its own as a batch of one.
Ints shape_of_pieces(Value input, const Ints& shape) {
  if (shape.empty()) return {1};
  Ints row(shape.begin() + 1, shape.end());
  if (fits_shape(input, row)) return row;
  const std::int64_t batch = input.rank() > 0 ? input.dim(0).constant().value_or(0) : 0;
  const Ints rows = lists::joined(Ints{batch}, row);
  return batch > 0 && shape[0] % batch == 0 && fits_shape(input, rows) ? rows : lists::joined(Ints{1}, shape);
}
std::vector<Tensor> unstacked(Value input, const Tensor& tensor) {
  const Ints& shape = tensor.shape();
  if (fits_shape(input, shape)) return {tensor};
  const Ints each = shape_of_pieces(input, shape);
  if (!fits_shape(input, each))
    throw_invalid("it has the shape ", shape, ", which is neither that of the input ", input.label(), ", ",
                  input.type(), ", nor a stack of such");
  std::vector<Tensor> pieces;
  for (std::size_t first = 0; first < tensor.byte_size(); first += pieces[0].byte_size())
    pieces.push_back(
        Tensor::make_bytes(tensor.dtype(), each, [&](std::span<std::byte> bytes) { tensor.read_bytes(first, bytes); }));
  if (pieces.empty()) throw_invalid("it has no sample for the input ", input.label());
  return pieces;
}

void check_stated_range(Value input, const Tensor& tensor) {
  const auto range = query::stated_range(input);
  for (const double x : range ? tensor.to_vector() : std::vector<double>()) {
    if (x < range->first || x > range->second)
      throw_invalid("it has ", x, " for the input ", input.label(), ", outside its --input-range");
  }
}

/// An input that is not stacked serves all sets of the stack.
void add_sets(const Values& inputs, const std::vector<Tensor>& tensors, const std::string& name, SampleSets& all) {
  std::vector<std::vector<Tensor>> stacks;
  std::size_t count = 1;
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    stacks.push_back(tensors[k] ? unstacked(inputs[k], in_dtype_of(inputs[k], tensors[k])) : std::vector<Tensor>(1));
    if (tensors[k]) check_stated_range(inputs[k], tensors[k]);
    const std::size_t own = stacks[k].size();
    if (own > 1 && count > 1 && own != count)
      throw_invalid("it has ", own, " samples for the input ", inputs[k].label(), ", and ", count, " for another");
    count = std::max(count, own);
  }
  for (std::size_t place = 0; place < count; ++place) {
    std::vector<Tensor>& set = all.sets.emplace_back();
    for (const std::vector<Tensor>& stack : stacks) set.push_back(stack[place % stack.size()]);
    all.names.push_back(count > 1 ? cat(name, '[', place, ']') : name);
  }
}

SampleSets given_sample_sets(const Graph<>& graph, const std::string& label, const GivenSets& given) {
  if (given.empty()) throw_invalid(label, " has no sample");
  SampleSets all;
  for (std::size_t k = 0; k < given.size(); ++k) {
    const std::string name = cat(label, '[', k, ']');
    const std::vector<Tensor> tensors = bind_tensors(graph, given[k], name);
    try {
      add_sets(graph.inputs(), tensors, name, all);
    } catch (const Error& error) {
      throw error.within(quote(name));
    }
  }
  return all;
}

}  // namespace

SampleSets read_sample_sets(const Graph<>& graph, const fs::path& path, const std::optional<GivenSets>& given) {
  if (given) return given_sample_sets(graph, path.string(), *given);
  Paths unused;
  SampleSets all;
  for (const fs::path& file : sample_files(graph, path, unused)) {
    const std::vector<Tensor> tensors = read_tensors(graph, file, unused);
    try {
      add_sets(graph.inputs(), tensors, file.string(), all);
    } catch (const Error& error) {
      throw error.within(quote(file.string()));
    }
  }
  const auto is_of_test_case = [](const fs::path& file) {
    return file.extension() == ".onnx" || (file.extension() == ".pb" && file.stem().string().starts_with("output_"));
  };
  std::erase_if(unused, is_of_test_case);
  warn_of_unused(path, unused);
  return all;
}

SampleSets read_sample_sets(const Graph<>& graph, const Source& source, const fs::path& path,
                            const std::optional<GivenSets>& sets) {
  if (source.input_values.empty() && source.io_types.empty() && source.layout.io.empty())
    return read_sample_sets(graph, path, sets);
  Graph<> own = load_with_own_inputs(source);
  for (const auto& [name, value] : pinned_inputs(own, source)) own = with_input_default(std::move(own), name, value);
  const Values given = own.inputs(), wanted = graph.inputs();
  const auto adapted = [&](const std::vector<Tensor>& set) {
    std::vector<Tensor> tensors;
    for (std::size_t k = 0; k < given.size(); ++k) {
      const std::string& name = given[k].name();
      const auto input = std::ranges::find(wanted, name, &Value::name);
      if (input == wanted.end() && set[k] && set[k] != own.input_default(k))
        throw_invalid("it has another value for ", quote(name), " than --input-value");
      if (input == wanted.end()) continue;
      const Tensor laid_out = own.input_default(k) ? set[k] : in_input_layout(set[k], name, source);
      tensors.push_back(laid_out ? converted_for(*input, laid_out) : laid_out);
    }
    return tensors;
  };
  SampleSets all = read_sample_sets(own, path, sets);
  for (std::size_t number = 0; number < all.sets.size(); ++number) {
    try {
      all.sets[number] = adapted(all.sets[number]);
    } catch (const Error& error) {
      throw error.within(quote(all.names[number]));
    }
  }
  return all;
}

SampleSets read_calibration(const Graph<>& graph, const Source& source) {
  SampleSets all = read_sample_sets(graph, source, source.precision.calibration, source.precision.sets);
  if (lists::any_of(graph.nodes(), [](const AnyNode& node) { return node.is<ops::IsNaN>(); })) return all;
  for (std::size_t number = 0; number < all.sets.size(); ++number) {
    const auto spoiled =
        std::ranges::find_if(all.sets[number], [](const Tensor& x) { return x && detail::samples::holds_nan(x); });
    if (spoiled != all.sets[number].end())
      throw_invalid(quote(all.names[number]), " has a NaN for the input ",
                    graph.inputs()[static_cast<std::size_t>(spoiled - all.sets[number].begin())].label());
  }
  return all;
}

}  // namespace opmap::command
