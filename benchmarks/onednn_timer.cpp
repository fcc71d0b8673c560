// The engine's side of onednn_speed.py.
//
//     onednn_timer FOLDER
//
// It prepares the folder's first test case in each variant, and prints the variant's error and its number of nodes.
// Then it reads names of variants from the standard input, runs each once, and prints the seconds.

#include <algorithm>
#include <chrono>
#include <iostream>
#include <map>
#include <string>

#include "opmap/onnx/test_case.hpp"
#include "opmap/verify/compare.hpp"
#include "session.hpp"

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: onednn_timer FOLDER");
  const opmap::TestCase test = opmap::onnx::load_cases(argv[1])[0];

  const opmap::Strings fusions{"FuseBias", "FuseResidual<Convolution>", "FuseResidual<Product>",
                               "FuseActivation<Convolution>", "FuseActivation<Product>"};
  opmap::Strings fusions_and_layout = fusions;
  fusions_and_layout.emplace_back("ChooseLayout");
  const std::map<std::string, opmap::Strings> skipped{
      {"both", {}}, {"layout", fusions}, {"neither", fusions_and_layout}};

  std::map<std::string, onednn::Session> sessions;
  for (const auto& [variant, rules] : skipped) {
    auto& session = sessions.try_emplace(variant, test.graph, test.inputs, opmap::RuleOptions{rules}).first->second;
    const auto outputs = session.run(test.inputs);
    double error = 0;
    for (std::size_t k = 0; k < outputs.size(); ++k)
      error = std::max(error, opmap::compare(outputs[k], test.outputs[k]).relative);
    std::size_t nodes = 0;
    for (const auto& part : session.parts()) nodes += part.graph.nodes().size();
    std::cout << variant << ' ' << error << ' ' << nodes << '\n';
  }
  // Reading from std::cin flushes std::cout.
  for (std::string variant; std::cin >> variant;) {
    const auto start = std::chrono::steady_clock::now();
    sessions.at(variant).run(test.inputs);
    std::cout << std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() << '\n';
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
