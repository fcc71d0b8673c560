// Usage: litert_cases FOLDER [OP...]. Writes the generated cases of the builtins, each with its model.tflite.
// Every second file has its weights behind the FlatBuffer, as one over 2 GiB has.

#include <filesystem>
#include <iostream>
#include <optional>
#include <string>

#include "opmap/litert.hpp"
#include "opmap/onnx/test_case.hpp"
#include "opmap/testing/cases.hpp"

namespace {

using namespace opmap;

void write_all(const testing::Cases<LiteRt::op_set>& cases, const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  for (std::size_t k = 0; const auto& [description, graph, inputs, expected] : cases) {
    const std::filesystem::path own = folder / std::to_string(k);
    opmap::onnx::save_case({graph, inputs, expected}, own);
    litert::save(graph, own / "model.tflite",
                 ++k % 2 == 0 ? litert::SaveOptions{.most_inline_bytes = 0} : litert::SaveOptions());
  }
}

/// For the ops whose lists a guess would hardly hit.
template <class Op>
std::optional<Graph<>> example_of() {
  using namespace litert;
  GraphBuilder<> b;
  const Value x = b.input("x", f32, {1, 3, 4, 2});
  const auto list = [](const Ints& numbers) { return Tensor::of(i32, {std::ssize(numbers)}, numbers); };
  const Tensor rows = list({0, 0, 1, 2, 3, 0, 0, 1}).reshaped({4, 2});
  if constexpr (std::is_same_v<Op, TransposeConv>)
    b.output("y", b(Op{}, list({1, 5, 5, 5}), b.input("w", f32, {5, 3, 2, 2}), x));
  else if constexpr (OpSet<Pad, MirrorPad>::contains<Op>)
    b.output("y", b(Op{}, x, rows));
  else if constexpr (std::is_same_v<Op, PadWithValue>)
    b.output("y", b(Op{}, x, rows, Tensor::scalar(f32, 3)));
  else if constexpr (std::is_same_v<Op, StridedSlice>)
    b.output("y", b(Op{}, x, list({0, 1, 3, 0}), list({1, 3, 0, 2}), list({1, 1, -2, 1})));
  else if constexpr (std::is_same_v<Op, UpdateSlice>)
    b.output("y", b(Op{}, x, b.input("update", f32, {1, 2, 2, 2}), list({0, 1, 1, 0})));
  else
    return std::nullopt;
  return b.finish();
}

/// The target asks this of the standard nodes that it maps.
bool is_in_form(const AnyNode& node) {
  const auto is_nonnegative = [](double index) { return index >= 0; };
  const Value x = node.input(0), second = node.input(1);
  if (query::is_any<litert::Gather, litert::GatherNd>(node)) return query::constant_where(second, is_nonnegative);
  if (node.is<litert::BroadcastTo>())
    return second.is_constant() && static_sizes(node.output().shape()) == query::constant_ints(second);
  if (node.is<litert::StridedSlice>())
    return second.dim(0) == x.rank() && query::constant_where(second, is_nonnegative);
  if (query::is_any<litert::Pad, litert::PadWithValue, litert::MirrorPad>(node)) return second.is_constant();
  return true;
}

template <class Op>
void write_cases_of(const std::filesystem::path& folder) {
  if constexpr (Op::schema.bodies.empty() && !Op::schema.random) {
    testing::CaseOptions options{
        .limits = {limit::where("it is in form", [](const AnyNode& node) { return is_in_form(node); })}};
    options.example = example_of<Op>();
    write_all(testing::cases_for<LiteRt, Op>(options), folder / Op::schema.name);
  }
}

template <class... Op>
void write_cases(OpSet<Op...>, const std::filesystem::path& folder, const Strings& names) {
  ((names.empty() || lists::is_in(names, Op::schema.name) ? write_cases_of<Op>(folder) : void()), ...);
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) return 2;
  write_cases(litert::Builtins(), argv[1], Strings(argv + 2, argv + argc));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
