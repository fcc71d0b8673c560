// Any text as a profile, as op descriptions and as an Ascend file. What is accepted is also put to use.

#include <optional>

#include "json_mutator.hpp"
#include "opmap/ascend/detail/reader.hpp"
#include "opmap/describe/detail/ops/description.hpp"
#include "opmap/describe/support_table.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/graph/detail/infer_types.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/targets/core.hpp"
#include "opmap/targets/onnx.hpp"
#include "opmap/verify/inputs.hpp"

using namespace opmap;
using namespace opmap::fuzz;

namespace {

using detail::described::DescribedCase, detail::described::Description;

const ProfileOptions& with_bases() {
  static const ProfileOptions options{.bases = {profile_of<targets::Onnx>(), profile_of<targets::Core>()}};
  return options;
}

Graph<> small_network() {
  GraphBuilder<> b;
  Value x = b.input("x", f32, {Dim::symbol("n"), 2, 4, 4});
  x = b(ops::Conv{.pads = Ints{1, 1, 1, 1}}, x, generate_tensor(f32, {2, 2, 3, 3}), generate_tensor(f32, {2}));
  x = b(ops::MaxPool{.kernel_shape = {2, 2}}, b(ops::LeakyRelu{}, x));
  b.output("y", b(ops::Softmax{}, b(ops::MatMul{}, b(ops::Add{}, x, 2), generate_tensor(f32, {3, 2}))));
  return with_caps(b.finish(), small_caps);
}

std::optional<Graph<>> converted(const Graph<>& source, const Profile& target) {
  std::optional<Graph<>> result;
  if (succeeds([&] { result = convert(source, target).value(); }))
    must_succeed("a converted graph is valid", [&] { validate(*result); });
  return result;
}

void use_profile(const Profile& target) {
  static const Graph<> network = small_network();
  must_succeed("a profile has a support table", [&] { support_table(target); });
  converted(network, target);
}

DescribedCase guessed_case(const Description& op) {
  DescribedCase guess;
  for (const auto& port : op.inputs) guess.inputs.push_back(generate_tensor(port.usual_dtype(), {2, 3}));
  return guess;
}

/// One node of the op. Axes, shapes and the like are constants, as in models.
Graph<> graph_of(const Description& op, const DescribedCase& test) {
  const auto module = std::make_shared<detail::Module>();
  module->context.caps = small_caps;
  detail::Store& store = module->main;
  detail::NewNode node{.descriptor = &op.descriptor, .op = detail::make_op(op.descriptor, test.attributes)};
  node.outputs.assign(op.outputs.size(), true);
  for (const Tensor& tensor : test.inputs) {
    if (!tensor)
      node.inputs.push_back(detail::no_value);
    else if (is_integer(tensor.dtype()))
      node.inputs.push_back(store.add_constant(tensor));
    else
      node.inputs.push_back(store.add_input({.name = detail::cat('x', node.inputs.size()), .declared = Type(tensor)}));
  }
  const detail::NodeId id = store.add_node(std::move(node));
  for (const detail::ValueId output : store.node(id).outputs)
    store.add_output({.name = detail::cat('y', store.output_count())}, output);
  detail::check_signature(AnyNode(store, id));
  detail::infer_node(store, id);
  return Graph<>(module);
}

/// Types the op, runs it, decomposes it, and fuses it again.
void use_op(const OpDescriptions& described, const Description& op) {
  const Graph<> graph = graph_of(op, op.tests.empty() ? guessed_case(op) : op.tests[0]);
  succeeds([&] { evaluate(graph, generate_inputs(graph)); });
  const auto plain = converted(graph, with_ops(with_bases().bases[0], described));
  if (!plain || !op.fuses) return;
  const nlohmann::json listing{{"format", 1}, {"extends", "onnx"}, {"ops", {{op.op_name(), true}}}};
  converted(*plain, parse_profile(listing.dump(), "listing.json", {.bases = with_bases().bases, .ops = described}));
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  const std::string_view text = text_of(bytes, size);
  const ScratchFile file("in.json", text);
  succeeds([&] { use_profile(parse_profile(text, file.path, with_bases())); });
  succeeds([&] {
    const OpDescriptions described = parse_op_descriptions(text, file.path);
    for (const auto& op : detail::Access::data(described)) succeeds([&] { use_op(described, *op); });
  });
  Strings notes;
  succeeds([&] { detail::cann::read_entries(text, notes); });
  return 0;
}

OPMAP_FUZZ_WITH(JsonMutator)
