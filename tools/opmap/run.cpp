// `opmap run`

#include <charconv>
#include <filesystem>
#include <map>

#include "commands.hpp"
#include "npy.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx.hpp"
#include "opmap/ops/file/bind.hpp"
#include "opmap/verify/inputs.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

namespace fs = std::filesystem;
using detail::cat, detail::printable, detail::quote, detail::throw_invalid;

/// K, if this is input_K.pb.
std::optional<std::size_t> input_number(const fs::path& file) {
  constexpr std::string_view prefix = "input_";
  const std::string stem = file.stem().string();
  if (file.extension() != ".pb" || !stem.starts_with(prefix)) return std::nullopt;
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(stem.data() + prefix.size(), stem.data() + stem.size(), number);
  return error == std::errc() && end == stem.data() + stem.size() ? std::optional(number) : std::nullopt;
}

/// A file binds by its tensor's name, or else by its position among the inputs that have no default.
std::vector<Tensor> read_inputs(const Graph<>& graph, const fs::path& folder) {
  if (!fs::is_directory(folder)) throw_invalid(quote(folder.string()), " is not a folder");
  std::map<std::string, std::size_t> by_name;
  std::vector<std::size_t> by_position;
  const Values inputs = graph.inputs();
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    by_name[inputs[k].name()] = k;
    if (!graph.input_default(k)) by_position.push_back(k);
  }
  std::vector<fs::path> files(fs::directory_iterator(folder), {});
  std::sort(files.begin(), files.end());

  std::vector<Tensor> tensors(inputs.size());
  const auto give = [&](std::size_t input, Tensor tensor) {
    if (tensors[input])
      throw_invalid("two files in ", quote(folder.string()), " give the input ", inputs[input].label());
    tensors[input] = std::move(tensor);
  };
  for (const fs::path& file : files) {
    if (const auto number = input_number(file)) {
      auto [name, tensor] = onnx::load_tensor(file);
      if (!by_name.contains(name) && *number >= by_position.size())
        throw_invalid(quote(file.string()), " fits no input, by name or by position");
      give(by_name.contains(name) ? by_name[name] : by_position[*number], std::move(tensor));
    } else if (file.extension() == ".npy") {
      if (const auto named = by_name.find(file.stem().string()); named != by_name.end())
        give(named->second, load_npy(file));
      else
        print(cat("warning: ", quote(file.filename().string()), " is named after no input\n"), stderr);
    }
  }
  for (const std::size_t input : by_position) {
    if (!tensors[input])
      throw_invalid(quote(folder.string()), " has no input_K.pb or NAME.npy for the input ", inputs[input].label());
  }
  return tensors;
}

std::vector<Tensor> generated_inputs(const Graph<>& graph) {
  std::vector<Tensor> tensors = generate_inputs(graph);
  for (std::size_t k = 0; k < tensors.size(); ++k) {
    if (graph.input_default(k)) tensors[k] = {};
  }
  return tensors;
}

class Timings {
 public:
  void add(const AnyNode& node, double seconds) {
    by_op_[node.op_name()].add(seconds);
    by_node_[node.label()].add(seconds);
  }

  [[nodiscard]] Json as_json() const { return {{"ops", as_json(by_op_, "op")}, {"nodes", as_json(by_node_, "node")}}; }

  void print_tables() const {
    for (const auto& [title, times] : {std::pair("op", &by_op_), std::pair("node", &by_node_)}) {
      Table rows{{"ms", "calls", title}};
      for (const auto& [name, time] : slowest_first(*times))
        rows.push_back({cat(std::round(time.seconds * 1e6) / 1e3), cat(time.calls), printable(name)});
      print("\n");
      print_table(rows);
    }
  }

 private:
  struct Time {
    double seconds = 0;
    std::size_t calls = 0;

    void add(double more) { seconds += more, ++calls; }
  };
  using Times = std::map<std::string, Time>;

  static std::vector<std::pair<std::string, Time>> slowest_first(const Times& times) {
    std::vector<std::pair<std::string, Time>> sorted(times.begin(), times.end());
    std::sort(sorted.begin(), sorted.end(),
              [](const auto& a, const auto& b) { return a.second.seconds > b.second.seconds; });
    return sorted;
  }

  static Json as_json(const Times& times, const char* key) {
    Json list = Json::array();
    for (const auto& [name, time] : slowest_first(times))
      list.push_back({{key, name}, {"seconds", time.seconds}, {"calls", time.calls}});
    return list;
  }

  Times by_op_;
  Times by_node_;
};

}  // namespace

ExitStatus execute(const Run& command) {
  const auto module = detail::take_module(onnx::load(command.model));
  detail::bind(*module, {});
  const Graph<> graph(module);

  Timings profile;
  EvalOptions options;
  if (command.profile)
    options.observer = [&](const AnyNode& node, const auto& /*results*/, double seconds) {
      profile.add(node, seconds);
    };
  const std::vector<Tensor> results =
      evaluate(graph, command.inputs.empty() ? generated_inputs(graph) : read_inputs(graph, command.inputs), options);

  if (!command.out.empty()) fs::create_directories(command.out);
  Json json{{"outputs", Json::array()}};
  Table rows;
  for (const auto& [name, value] : graph.outputs()) {
    const Tensor& tensor = results[rows.size()];
    if (!command.out.empty())
      onnx::save_tensor({name, tensor}, fs::path(command.out) / cat("output_", rows.size(), ".pb"));
    json["outputs"].push_back({{"name", name}, {"type", to_string(Type(tensor))}});
    rows.push_back({"output", printable(name), to_string(Type(tensor))});
  }
  if (command.json) {
    if (command.profile) json["profile"] = profile.as_json();
    print_json(json);
  } else {
    print_table(rows);
    if (command.profile) profile.print_tables();
  }
  return done;
}

}  // namespace opmap::command
