#include "session.hpp"

#include <map>
#include <memory>
#include <string>

#include "opmap/eval/evaluate.hpp"
#include "opmap/lower/partition.hpp"
#include "opmap/rewrite/interface.hpp"
#include "program.hpp"

namespace onednn {
namespace {

const Tensor& given_or_default(const opmap::Graph<>& model, const Session::Tensors& inputs, std::size_t k) {
  const Tensor& input = k < inputs.size() && inputs[k] ? inputs[k] : model.input_default(k);
  if (!input) throw std::invalid_argument("the input " + model.inputs()[k].label() + " is missing");
  return input;
}

}  // namespace

Session::Session(opmap::Graph<> model, const Tensors& example, const opmap::RuleOptions& rules)
    : model_(std::move(model)) {
  for (std::size_t k = 0; k < model_.inputs().size(); ++k) {
    const opmap::Type type(given_or_default(model_, example, k));
    model_ = opmap::with_input_shape(model_, model_.inputs()[k].name(), *type.shape);
  }
  const auto partition = opmap::partition<Cpu>(model_, {.rules = rules});
  report_ = partition.report();
  for (const auto& part : partition.parts()) {
    if (part.device)
      parts_.push_back({part.graph, true, std::bind_front(&Program::run, std::make_shared<Program>(*part.device))});
    else
      parts_.push_back({part.graph, false, [graph = part.graph](const Tensors& in) { return evaluate(graph, in); }});
  }
}

Session::Tensors Session::run(const Tensors& inputs) {
  std::map<std::string, Tensor> named;
  for (std::size_t k = 0; k < model_.inputs().size(); ++k)
    named[model_.inputs()[k].name()] = given_or_default(model_, inputs, k);
  for (const Part& part : parts_) {
    Tensors taken;
    for (const Value input : part.graph.inputs()) taken.push_back(named.at(input.name()));
    const Tensors results = part.run(taken);
    for (std::size_t k = 0; const auto& output : part.graph.outputs()) named[output.name] = results[k++];
  }
  Tensors outputs;
  for (const auto& output : model_.outputs()) outputs.push_back(named.at(output.name));
  return outputs;
}

}  // namespace onednn
