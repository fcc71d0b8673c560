// Runs ONNX test cases on the engine, and checks their stored outputs.

#include <algorithm>
#include <iostream>
#include <string>

#include "opmap/onnx/test_case.hpp"
#include "opmap/verify/compare.hpp"
#include "session.hpp"

namespace {

constexpr auto usage =
    "usage: example_onednn [--tolerance ERROR] [--report] FOLDER...\n"
    "A folder holds model.onnx and test_data_set_N. The default tolerance is 5e-4.\n";

struct Options {
  double tolerance = 5e-4;
  bool prints_report = false;
};

bool check(const opmap::TestCase& test, const Options& options) {
  onednn::Session session(test.graph, test.inputs);
  const auto outputs = session.run(test.inputs);
  opmap::Difference worst;
  for (std::size_t k = 0; k < outputs.size(); ++k) {
    const opmap::Difference difference = opmap::compare(outputs[k], test.outputs[k]);
    if (difference.relative > worst.relative) worst = difference;
  }
  std::size_t nodes = 0, on_onednn = 0;
  for (const auto& part : session.parts()) {
    nodes += part.graph.nodes().size();
    on_onednn += part.on_onednn ? part.graph.nodes().size() : 0;
  }
  const bool is_right = worst.relative <= options.tolerance;
  std::cout << "  " << (is_right ? "right" : "WRONG: " + worst.where) << "; error " << worst.relative << "; "
            << on_onednn << " of " << nodes << " nodes on oneDNN; parts: " << session.parts().size() << '\n';
  if (options.prints_report) std::cout << to_string(session.report());
  return is_right;
}

}  // namespace

int main(int argc, char** argv) try {
  Options options;
  std::vector<std::string> folders;
  for (int k = 1; k < argc; ++k) {
    const std::string word = argv[k];
    if (word == "--tolerance" && k + 1 < argc)
      options.tolerance = std::stod(argv[++k]);
    else if (word == "--report")
      options.prints_report = true;
    else
      folders.push_back(word);
  }
  if (folders.empty() || std::any_of(folders.begin(), folders.end(), [](auto& word) { return word[0] == '-'; }))
    throw std::invalid_argument("a folder is missing, or an option is unknown");

  bool all_right = true;
  for (const std::string& folder : folders) {
    std::cout << folder << '\n';
    try {
      for (const opmap::TestCase& test : opmap::onnx::load_cases(folder)) all_right = check(test, options) && all_right;
    } catch (const std::exception& error) {
      std::cout << "  FAILED: " << error.what() << '\n';
      all_right = false;
    }
  }
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n' << usage;
  return 2;
}
