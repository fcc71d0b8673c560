#include <string>
#include <utility>
#include <vector>

#include <sys/resource.h>
#include <sys/stat.h>

#include "onnx/files.hpp"

using namespace onnx_test;
using namespace opmap;
using namespace std::string_literals;
using Catch::Matchers::StartsWith;
using detail::FileModel;
using detail::read_model_file;

namespace {

const Tensor one_two = Tensor::of(f32, {2}, {1, 2});

std::string initializer(const std::string& fields) { return model(text(5, fields)); }

std::string sparse(const std::string& indices, const Ints& shape) {
  return text(1, tensor(f32, {2}) + text(9, bytes_of(one_two))) + text(2, indices) + numbers(3, shape);
}

std::string flat(const Ints& positions) { return tensor(i64, {2}, "") + numbers(7, positions); }

std::string nested(int depth) {
  std::string graph;
  for (int k = 0; k < depth; ++k) graph = node_with(text(1, "body") + text(6, graph));
  return model(graph);
}

}  // namespace

TEST_CASE("every typed field gives the bytes that raw_data would") {
  struct Case {
    DType dtype;
    std::int64_t size;
    std::string fields;
    std::string bytes;
  };
  const std::vector<Case> cases{
      {f32, 2, text(4, raw<float>({1, 2})), raw<float>({1, 2})},
      {f32, 3, real(4, 1) + text(4, raw<float>({2, 3})), raw<float>({1, 2, 3})},
      {f32, 0, "", ""},
      {f64, 2, text(10, raw<double>({1, -2})), raw<double>({1, -2})},
      {DType::c64, 1, text(4, raw<float>({1, 2})), raw<float>({1, 2})},
      {DType::c128, 1, text(10, raw<double>({1, 2})), raw<double>({1, 2})},
      {f16, 2, numbers(5, {0x3C00, 0xC000}), "\x00\x3C\x00\xC0"s},
      {bf16, 1, numbers(5, {0x3F80}), "\x80\x3F"},
      {i8, 2, number(5, -128) + number(5, 127), "\x80\x7F"},
      {u16, 1, numbers(5, {65535}), "\xFF\xFF"},
      {i32, 2, numbers(5, {-1, 0xFFFFFFFE}), raw<std::int32_t>({-1, -2})},
      {i64, 2, numbers(7, {INT64_MIN, 5}), raw<std::int64_t>({INT64_MIN, 5})},
      {u32, 1, numbers(11, {0xFFFFFFFF}), "\xFF\xFF\xFF\xFF"},
      {u64, 1, numbers(11, {-1}), std::string(8, '\xFF')},
      {boolean, 3, numbers(5, {0, 1, 256}), "\0\1\1"s},
      {boolean, 3, text(9, "\0\1\xFF"s), "\0\1\1"s},
      {DType::f8e5m2, 1, numbers(5, {0xBC}), "\xBC"},
      {DType::i4, 3, numbers(5, {0xF1, 0x07}), "\xF1\x07"},
      {DType::f6e2m3, 3, numbers(5, {0x01, 0x3F, 0x22}), "\xC1\x2F\x02"},
      {DType::u2, 5, numbers(5, {0xE4, 0x03}), "\xE4\x03"},
  };
  Folder folder;
  for (const Case& each : cases) {
    INFO(to_string(each.dtype));
    const Tensor read =
        folder.read(initializer(tensor(each.dtype, {each.size}) + each.fields)).graph.initializers[0].tensor;
    CHECK(read.dtype() == each.dtype);
    CHECK(read.shape() == Ints{each.size});
    CHECK(bytes_of(read) == each.bytes);
  }
  CHECK(
      folder.read(initializer(tensor(DType::string, {2}) + text(6, "") + text(6, "b"))).graph.initializers[0].tensor ==
      Tensor::of_strings({2}, {"", "b"}));
}

TEST_CASE("weights are views of the file, wherever they stand") {
  const std::string values = tensor(f32, {2}) + text(GENERATE(4U, 9U), bytes_of(one_two));
  const std::string bytes = model(text(5, values) + node_with(text(1, "value") + text(5, values), "Constant") +
                                  node_with(text(1, "body") + text(6, text(5, values))));
  Folder folder;
  const detail::FileGraph graph = folder.read(bytes).graph;
  const std::size_t first = bytes.find(values);
  const auto distance = [&](const Tensor& other) {
    return static_cast<std::size_t>(other.bytes().data() - graph.initializers[0].tensor.bytes().data());
  };
  CHECK(distance(std::get<Tensor>(graph.nodes[0].attributes[0].value)) == bytes.find(values, first + 1) - first);
  CHECK(distance(graph.nodes[1].attributes[0].graphs[0].initializers[0].tensor) == bytes.rfind(values) - first);
  fs::remove(folder / "model.onnx");
  CHECK(graph.initializers[0].tensor == one_two);
}

TEST_CASE("sparse tensors become dense") {
  const std::string fields = sparse(GENERATE(flat({1, 5}), tensor(i64, {2, 2}) + numbers(7, {0, 1, 1, 2})), {2, 3});
  const Tensor dense = Tensor::of(f32, {2, 3}, {0, 1, 0, 0, 0, 2});
  const detail::FileGraph graph =
      Folder().read(model(text(15, fields) + node_with(text(1, "sparse_value") + text(22, fields), "Constant"))).graph;
  CHECK(graph.initializers[0].name == "weight");
  CHECK(graph.initializers[0].tensor == dense);
  CHECK(graph.nodes[0].attributes[0].name == "value");
  CHECK(std::get<Tensor>(graph.nodes[0].attributes[0].value) == dense);
}

TEST_CASE("an attribute may leave out its type, or a value that is zero or empty") {
  const std::vector<std::pair<std::string, AttributeValue>> cases{
      {number(3, -4), std::int64_t{-4}},
      {real(2, 0), 0.0F},
      {text(4, "SAME"), "SAME"s},
      {number(8, 0) + numbers(8, {2, 3}), Ints{0, 2, 3}},
      {real(7, 1) + text(7, raw<float>({2})), Floats{1, 2}},
      {text(9, "") + text(9, "b"), Strings{"", "b"}},
      {number(20, 2), std::int64_t{0}},
      {number(20, 7), Ints{}},
      {real(2, 0) + number(3, 7) + text(4, "") + number(20, 2), std::int64_t{7}},
      {real(2, 0) + number(3, 7), std::int64_t{7}},
  };
  Folder folder;
  for (const auto& [fields, value] : cases) {
    INFO(detail::show(value));
    CHECK((folder.read(model(node_with(text(1, "a") + fields))).graph.nodes[0].attributes[0].value == value));
  }
}

TEST_CASE("sizes that exporters leave open have no name") {
  std::string dims = text(1, number(1, 0)) + text(1, text(2, "N")) + text(1, number(1, -1)) + text(1, "");
  for (const char* name : {"", "?", "None", "*", "unk"}) dims += text(1, text(2, name));
  const std::string type = text(1, number(1, 1) + text(2, dims));
  const detail::FileValueInfo input = Folder().read(model(text(11, text(1, "x") + text(2, type)))).graph.inputs[0];
  Shape expected{0, Dim::symbol("N")};
  expected.resize(9, opmap::detail::unnamed_dim(1));
  CHECK(input.type == Type(f32, expected));
  CHECK(*input.encoded_type == type);
}

TEST_CASE("the domain ai.onnx is the empty one") {
  const FileModel read = Folder().read(text(7, text(1, text(7, "ai.onnx"))) + text(8, text(1, "ai.onnx")));
  CHECK(read.opsets[0].domain.empty());
  CHECK(read.graph.nodes[0].domain.empty());
}

TEST_CASE("external data is found beside the path as given") {
  Folder folder;
  folder.write("blobs/a", initializer(tensor(f32, {2}) + located("./sub/w.bin") + entry(13, "offset", "3")));
  folder.write("blobs/b", "pad" + bytes_of(one_two) + "more");
  fs::create_directories(folder / "snapshot/sub");
  fs::create_symlink("../blobs/a", folder / "snapshot/model.onnx");
  fs::create_symlink("../../blobs/b", folder / "snapshot/sub/w.bin");
  const FileModel read = read_model_file(folder / "snapshot/model.onnx");
  CHECK_FALSE(read.data_files.empty());
  CHECK(read.graph.initializers[0].tensor == one_two);
}

TEST_CASE("external data may be linked into the blobs of a whole Hugging Face cache") {
  Folder folder;
  folder.write("hub/models--a--b/blobs/small", initializer(tensor(f32, {2}) + located("w.bin")));
  folder.write("hub/blobs/91/large", bytes_of(one_two));
  const fs::path snapshot = folder / "hub/models--a--b/snapshots/main/onnx";
  fs::create_directories(snapshot);
  fs::create_symlink("../../blobs/91/large", folder / "hub/models--a--b/blobs/large");
  fs::create_symlink("../../../blobs/small", snapshot / "model.onnx");
  fs::create_symlink("../../../blobs/large", snapshot / "w.bin");
  CHECK(read_model_file(snapshot / "model.onnx").graph.initializers[0].tensor == one_two);

  fs::remove(snapshot / "w.bin");
  fs::create_symlink(folder.write("hub/token", bytes_of(one_two)), snapshot / "w.bin");
  CHECK_THAT(outcome([&] { read_model_file(snapshot / "model.onnx"); }), ContainsSubstring("outside the model's"));
}

TEST_CASE("external data that is linked out of the model's folder is refused") {
  Folder folder;
  folder.write("download-private/notes", bytes_of(one_two));
  const std::string pointing = tensor(f32, {2}) + located(GENERATE("file", "folder/notes"));
  const fs::path model = folder.write("download/model.onnx", initializer(pointing));
  const fs::path input = folder.write("download/input_0.pb", pointing);
  fs::create_symlink("../download-private/notes", folder / "download/file");
  fs::create_symlink("../download-private", folder / "download/folder");
  CHECK_THAT(outcome([&] { read_model_file(model); }), ContainsSubstring("outside the model's folder"));
  CHECK_THAT(outcome([&] { detail::read_tensor_file(input); }), ContainsSubstring("outside the model's folder"));
}

TEST_CASE("data files hold no descriptors") {
  Folder folder;
  std::string graph;
  for (int k = 0; k < 300; ++k) {
    folder.write(std::to_string(k), raw<int>({k}));
    graph += text(5, tensor(i32, {}) + located(std::to_string(k)));
  }
  rlimit before{};
  REQUIRE(getrlimit(RLIMIT_NOFILE, &before) == 0);
  const rlimit few{64, before.rlim_max};
  REQUIRE(setrlimit(RLIMIT_NOFILE, &few) == 0);
  FileModel read;
  const std::string result = outcome([&] { read = folder.read(model(graph)); });
  setrlimit(RLIMIT_NOFILE, &before);
  REQUIRE(result == "accepted");
  CHECK(read.graph.initializers[299].tensor.at<int>(0) == 299);
}

TEST_CASE("a model may be longer than 2 GB") {
  constexpr std::uint64_t size = (std::uint64_t{1} << 32U) + 5;
  std::string head = tensor(u8, {size});
  for (const unsigned field : {9U, 5U, 7U}) {
    const std::string length = varint((field * 8) + 2) + varint(size + (field == 9 ? 0 : head.size()));
    head.insert(field == 9 ? head.size() : 0, length);
  }
  Folder folder;
  const fs::path path = folder.write("model.onnx", head);
  fs::resize_file(path, head.size() + size - 1);  // A hole, which takes no space.
  std::ofstream(path, std::ios::binary | std::ios::app) << "\x2A" + text(8, number(2, 18));
  const FileModel read = read_model_file(path);
  CHECK(read.graph.initializers[0].tensor.at<int>(size - 1) == 42);
  CHECK_THAT(outcome([&] { detail::write_model_file(read, folder / "out.onnx", false); }),
             StartsWith("unsupported") && ContainsSubstring("at most 2 GB"));
}

TEST_CASE("a bad file is refused with its cause") {
  Folder folder;
  const std::string pair = tensor(f32, {2});
  const std::string pointer = "version https://git-lfs.github.com/spec/v1\nsize 440473133\n";
  const std::string sound = folder.write("w.bin", bytes_of(one_two)).string();
  folder.write("pointer.bin", pointer);
  struct Case {
    std::string bytes;
    std::string words;
    std::string kind = "invalid";
  };
  const std::vector<Case> cases{
      {"", "is empty"},
      {pointer, "Git LFS pointer"},
      {"\n<!DOCTYPE html><html></html>", "HTML"},
      {"PK\x03\x04\x14", "PyTorch"},
      {"\x10\0\0\0\0\0\0\0{\"w\":"s, "safetensors"},
      {"<ir_version: 10>", "only the binary format"},
      {number(1, 10), "no graph"},
      {text(7, ""), "no opset_import"},
      {model(text(11, text(2, "") + text(2, ""))), "occurs twice"},
      {model("") + text(20, text(1, "")), "training_info", "unsupported"},
      {nested(101), "nested more than 100", "unsupported"},
      {initializer(pair + text(9, "1234")), "tensor 'weight': f32[2] needs 8 bytes, but has 4"},
      {initializer(pair + text(4, "12345678") + real(4, 1)), "needs 8 bytes, but has 12"},
      {initializer(tensor(i64, {1LL << 50}) + numbers(7, {1})), "but has 8"},
      {initializer(tensor(f32, {-2, -1}) + text(9, "12345678")), "negative size"},
      {initializer(tensor(f32, {1LL << 62, 4})), "too large"},
      {initializer(tensor(DType::unknown, {})), "no data type"},
      {initializer(pair + number(2, 99)), "data type 99", "unsupported"},
      {initializer(pair + text(3, "")), "segments", "unsupported"},
      {initializer(pair + numbers(5, {1, 2})), "belong in float_data"},
      {initializer(pair + text(4, "12345678") + text(9, "12345678")), "more than one of"},
      {initializer(tensor(u8, {}) + numbers(5, {256})), "256 does not fit u8"},
      {initializer(tensor(DType::string, {}) + text(9, "a")), "cannot be made from bytes"},
      {initializer(pair + number(14, 1)), "no usable location"},
      {initializer(pair + located("absent.bin")), "absent.bin': No such file"},
      {initializer(pair + located(sound)), "inside the model's folder"},
      {initializer(pair + located("sub/../w.bin")), "inside the model's folder"},
      {initializer(pair + located("pointer.bin")), "'pointer.bin' is a Git LFS pointer"},
      {initializer(pair + located("w.bin") + entry(13, "offset", "1")), "which has only 8"},
      {initializer(pair + located("w.bin") + entry(13, "offset", "18446744073709551615")), "which has only 8"},
      {initializer(pair + located("w.bin") + entry(13, "offset", "-1")), "not a number of bytes"},
      {initializer(pair + located("w.bin") + entry(13, "length", "4")), "external length is 4"},
      {model(text(15, sparse(flat({1, 6}), {2, 3}))), "sparse tensor 'weight': the index 6 is outside"},
      {model(text(15, sparse(flat({1, 1}), {2, 3}))), "given twice"},
      {model(text(15, sparse(tensor(i64, {1}) + numbers(7, {1}), {2, 3}))), "do not place 2 values"},
      {model(text(15, sparse(flat({1, 5}), {1LL << 40}))), "limit (max_sparse_bytes)", "unsupported"},
      {model(node_with(text(1, "s") + text(22, text(1, pair + located("w.bin"))))), "only on Constant", "unsupported"},
      {model(node_with(text(1, "axis"))), "Op node that makes 'y': attribute 'axis': it has neither"},
      {model(node_with(text(1, "axis") + number(20, 2) + real(2, 1))), "another type"},
      {model(node_with(text(1, "value") + number(20, 4))), "needs one value"},
  };
  for (const Case& each : cases) {
    CHECK_THAT(outcome([&] { folder.read(each.bytes); }),
               StartsWith(each.kind) && ContainsSubstring("model.onnx") && ContainsSubstring(each.words));
  }
  CHECK(outcome([&] { folder.read(nested(100)); }) == "accepted");

  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_THAT(outcome([&] { read_model_file(folder / "pipe"); }), ContainsSubstring("not a regular file"));
  CHECK_THAT(outcome([&] { read_model_file(folder / "."); }), ContainsSubstring("is a directory"));
  CHECK_THAT(outcome([&] { read_model_file(folder / "absent"); }), ContainsSubstring("absent': No such file"));
}
