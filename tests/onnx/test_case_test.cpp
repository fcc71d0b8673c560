#include "opmap/onnx/test_case.hpp"

#include "onnx/files.hpp"
#include "opmap/graph/builder.hpp"
#include "opmap/ops/ops.hpp"

TEST_CASE("a case's files bind by name, or else by position") {
  using opmap::Tensor, opmap::onnx::load_cases, opmap::onnx::save_tensor;
  opmap::GraphBuilder<> b;
  const opmap::Value x = b.input("x", opmap::i64, {1}), u = b.input("u", opmap::i64, {1});
  b.output("y", b(opmap::ops::Sub{}, x, u));
  const Tensor five = Tensor::list({5}), three = Tensor::list({3}), two = Tensor::list({2});
  const onnx_test::Folder scratch;
  const auto folder = scratch / "case", second = folder / "test_data_set_1";
  opmap::onnx::save_case({b.finish(), {five, three}, {two}}, folder);
  std::filesystem::create_directory(second);
  save_tensor({"u", two}, second / "input_0.pb");
  save_tensor({"x", five}, second / "input_1.pb");
  save_tensor({"", three}, second / "output_0.pb");

  const auto cases = load_cases(folder);
  REQUIRE(cases.size() == 2);
  CHECK((cases[0].inputs == std::vector{five, three} && cases[0].outputs == std::vector{two}));
  CHECK((cases[1].inputs == std::vector{five, two} && cases[1].outputs == std::vector{three}));

  save_tensor({"", five}, second / "input_1.pb");
  CHECK_THROWS_WITH(load_cases(folder), ContainsSubstring("input_1.pb") && ContainsSubstring("fits no input"));
  std::filesystem::remove(second / "input_1.pb");
  CHECK_THROWS_WITH(load_cases(folder), ContainsSubstring("has no file for the input 'x'"));
  std::filesystem::remove_all(folder / "test_data_set_0");
  CHECK_THROWS_WITH(load_cases(folder), ContainsSubstring("has no folder test_data_set_0"));
}

TEST_CASE("a case replaces only a case that was saved there, and as a whole") {
  using opmap::Tensor, opmap::onnx::load_cases, opmap::onnx::save_case;
  const auto sum_of = [](std::size_t count) {
    opmap::GraphBuilder<> b;
    opmap::Value sum = b.input("x", opmap::i64, {1});
    for (std::size_t k = 1; k < count; ++k)
      sum = b(opmap::ops::Add{}, sum, b.input(std::to_string(k), opmap::i64, {1}));
    b.output("y", sum);
    return opmap::TestCase{b.finish(), std::vector(count, Tensor::list({0})), {Tensor::list({0})}};
  };
  onnx_test::Folder scratch;
  const auto folder = scratch / "case";
  save_case(sum_of(3), folder);
  scratch.write("case/notes.txt", "mine");
  save_case(sum_of(2), folder);
  CHECK_FALSE(std::filesystem::exists(folder / "test_data_set_0/input_2.pb"));
  CHECK(onnx_test::contents(folder / "notes.txt") == "mine");

  opmap::TestCase unsavable = sum_of(3);
  unsavable.outputs[0] = {};
  CHECK_THROWS_WITH(save_case(unsavable, folder), ContainsSubstring("is absent"));
  CHECK(load_cases(folder).at(0).inputs.size() == 2);

  const std::string name = GENERATE("model.onnx", "test_data_set_0/output_0.pb", "test_data_set_1/input_0.pb");
  scratch.write("case/" + name, "mine");
  CHECK_THROWS_WITH(save_case(sum_of(2), folder), ContainsSubstring(name));
  CHECK(onnx_test::contents(folder / name) == "mine");
}
