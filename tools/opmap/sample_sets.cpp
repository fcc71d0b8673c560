#include "sample_sets.hpp"

#include <algorithm>

#include "opmap/eval/detail/samples/input_plan.hpp"
#include "opmap/rewrite/interface.hpp"
#include "output.hpp"
#include "source_model.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
using namespace detail::sample_files;
using detail::cat, detail::quote;

void warn_of_unused(const fs::path& folder, const Paths& unused) {
  constexpr std::size_t most_named = 5;

  if (unused.empty()) return;
  Strings names;
  for (std::size_t k = 0; k < std::min(unused.size(), most_named); ++k)
    names.push_back(quote(unused[k].lexically_relative(folder).string()));
  const std::string more = unused.size() > most_named ? cat(" and ", unused.size() - most_named, " more") : "";
  warn(cat("no input is read from ", detail::join(names), more, " in ", quote(folder.string())));
}

}  // namespace

std::vector<Tensor> read_inputs(const Graph<>& graph, const fs::path& path) {
  Paths unused;
  std::vector<Tensor> tensors = read_tensors(graph, path, unused);
  for (const fs::path& file : unused) {
    if (file.extension() == ".npy") warn(quote(file.filename().string()) + " is named after no input");
  }
  return tensors;
}

SampleSets read_sample_sets(const Graph<>& graph, const fs::path& path, const std::optional<GivenSets>& given) {
  SampleSets all = given ? bind_samples(graph, *given, path.string()) : load_samples(graph, path);
  warn_of_unused(path, all.unused);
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
