#include <csignal>
#include <random>
#include <string>
#include <vector>

#include <onnx/onnx_pb.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "onnx/files.hpp"

using namespace onnx_test;
using namespace opmap;
using Catch::Matchers::StartsWith;
using detail::FileModel;
using detail::read_model_file;
using detail::write_model_file;
using ModelProto = ::ONNX_NAMESPACE::ModelProto;

namespace {

ModelProto parsed(const std::string& bytes) {
  ModelProto proto;
  REQUIRE(proto.ParseFromString(bytes));
  return proto;
}

/// Runs `action` in a child process, and kills that at its Nth entry to or exit from a system call. False if it ended
/// before.
template <class Action>
bool is_killed_at(int step, const Action& action) {
  const pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0) _exit(1);
    raise(SIGSTOP);
    _exit(outcome(action) == "accepted" ? 0 : 1);
  }
  int status = 0;
  while (waitpid(child, &status, 0) == child && WIFSTOPPED(status) && step-- > 0)
    ptrace(PTRACE_SYSCALL, child, nullptr, nullptr);
  if (WIFEXITED(status)) {
    REQUIRE(WEXITSTATUS(status) == 0);
    return false;
  }
  kill(child, SIGKILL);
  waitpid(child, &status, 0);
  return true;
}

std::string attribute(const std::string& name, std::int64_t type, const std::string& value, unsigned field = 5) {
  return text(field, text(1, name) + value + number(20, type));
}

/// Every kind of attribute, the fields of the newest IR, and fields from a later one.
std::string model_with_everything() {
  const std::string later = text(900, "from a later ONNX");
  const std::string values = numbers(1, {2}) + number(2, 1) + text(9, raw<float>({1, 2}));
  const std::string type = text(1, number(1, 1) + text(2, text(1, number(1, -1) + text(3, "DATA_BATCH"))));
  const std::string info = text(1, "x") + text(2, type) + text(3, "doc") + entry(4, "k", "v");
  const std::string body = text(2, "body") + text(12, info);
  const std::string node = text(1, "x") + text(1, "") + text(2, "y") + text(3, "node") + text(4, "F") +
                           text(7, "acme") + text(8, "overload") + text(6, "doc") + entry(9, "k", "v") + later;
  const std::string attributes =
      attribute("f", 1, real(2, -0.0F)) + attribute("i", 2, number(3, -1)) + attribute("s", 3, text(4, "")) +
      attribute("t", 4, text(5, values)) + attribute("g", 5, text(6, body)) + attribute("fs", 6, real(7, 1)) +
      attribute("is", 7, numbers(8, {1, -2})) + attribute("ss", 8, text(9, "") + text(9, "b")) +
      attribute("ts", 9, text(10, values) + text(10, values)) + attribute("gs", 10, text(11, body) + text(11, body)) +
      attribute("sparse", 11, text(22, text(1, values))) + attribute("type", 13, text(14, type)) +
      attribute("none", 10, "");
  const std::string graph = text(1, node + attributes) + text(2, "main") + text(10, "doc") + text(11, info) +
                            text(5, values + text(8, "w") + text(12, "doc") + entry(16, "k", "v")) +
                            text(5, tensor(DType::string, {1}) + text(6, "word")) +
                            text(5, tensor(DType::i4, {3}, "nibbles") + text(9, "\x21\x03")) + text(12, info) +
                            text(13, info) + text(14, text(1, "x")) + entry(16, "k", "v") + later;
  const std::string opset = text(1, "") + number(2, 18);
  const std::string function = text(1, "F") + text(4, "x") + text(5, "y") + text(6, "alpha") +
                               text(7, node + attribute("a", 1, text(21, "alpha"))) + text(8, "doc") + text(9, opset) +
                               text(10, "acme") + attribute("beta", 2, number(3, 7), 11) + text(13, "overload") +
                               entry(14, "k", "v") + text(12, info);
  return number(1, 11) + text(2, "producer") + text(7, graph) + entry(14, "k", "v") + text(25, function) +
         text(26, text(1, "devices")) + later + text(8, opset);
}

Tensor ramp(DType dtype, std::int64_t size, int from = 0) {
  std::vector<double> values;
  for (std::int64_t k = 0; k < size; ++k) values.push_back(static_cast<double>(from + k));
  return Tensor::of(dtype, {size}, values);
}

FileModel holding(const std::vector<Tensor>& tensors) {
  FileModel file{.ir_version = 10, .opsets = {{"", 18}}};
  for (const Tensor& each : tensors) file.graph.initializers.push_back({"w", each});
  return file;
}

}  // namespace

TEST_CASE("protobuf finds the same model in what is written back") {
  Folder folder;
  const FileModel read = folder.read(model_with_everything());
  CHECK(read.graph.nodes[0].overload == "overload");
  CHECK(read.functions[0].overload == "overload");
  CHECK(std::get<std::int64_t>(read.functions[0].attribute_defaults[0].value) == 7);
  CHECK(read.functions[0].nodes[0].attributes[0].reference == "alpha");
  CHECK(read.functions[0].metadata[0].value == "v");
  write_model_file(read, folder / "out.onnx");
  CHECK(parsed(contents(folder / "out.onnx")).SerializeAsString() ==
        parsed(model_with_everything()).SerializeAsString());
}

TEST_CASE("a type without an encoding of its own is spelled out") {
  using Kind = Type::Kind;
  Type type = GENERATE(Type(f16), Type(i64, {}), Type(f32, {0, Dim::symbol("N"), opmap::detail::unnamed_dim(1)}));
  type.kind = GENERATE(Kind::tensor, Kind::sequence, Kind::optional_tensor, Kind::optional_sequence);
  FileModel file = holding({});
  file.graph.inputs.push_back({"x", type});
  const Folder folder;
  write_model_file(file, folder / "out.onnx");
  CHECK(read_model_file(folder / "out.onnx").graph.inputs[0].type == type);
}

TEST_CASE("weights go to the data file, aligned and once; small tensors and lists of sizes stay") {
  const Tensor large = ramp(f32, 100'000);
  FileModel file = holding({ramp(f32, 255), ramp(i64, 500), ramp(f32, 257), large, large.reshaped({10, 10'000})});
  for (const char* op_type : {"Constant", "Other"}) {
    file.graph.nodes.push_back({.op_type = op_type, .attributes = {{.name = "value", .value = large}}});
  }
  const Folder folder;
  write_model_file(file, folder / "out.onnx", true);

  const ModelProto proto = parsed(contents(folder / "out.onnx"));
  const auto place = [](const auto& written) {
    std::string words;
    for (const auto& pair : written.external_data()) words += pair.value() + " ";
    return words;
  };
  CHECK(place(proto.graph().node(0).attribute(0).t()) == "out.onnx.data 0 400000 ");
  CHECK(place(proto.graph().node(1).attribute(0).t()).empty());
  const Strings expected{"", "", "out.onnx.data 400000 1028 ", "out.onnx.data 0 400000 ", "out.onnx.data 0 400000 "};
  const FileModel read = read_model_file(folder / "out.onnx");
  for (std::size_t k = 0; k < expected.size(); ++k) {
    CHECK(place(proto.graph().initializer(static_cast<int>(k))) == expected[k]);
    CHECK(read.graph.initializers[k].tensor == file.graph.initializers[k].tensor);
  }

  write_model_file(holding({ramp(f32, 257), ramp(f32, 257), large}), folder / "padded.onnx", true);
  const ModelProto padded = parsed(contents(folder / "padded.onnx"));
  CHECK(place(padded.graph().initializer(1)) == "padded.onnx.data 1088 1028 ");
  CHECK(place(padded.graph().initializer(2)) == "padded.onnx.data 4096 400000 ");
  CHECK(read_model_file(folder / "padded.onnx").graph.initializers[2].tensor == large);
}

TEST_CASE("a model past 2 GB gets external data unasked") {
  const Folder folder;
  write_model_file(holding(std::vector(2048, ramp(f32, 1 << 18))), folder / "out.onnx");
  CHECK(fs::file_size(folder / "out.onnx.data") == 1U << 20U);
}

TEST_CASE("a model with external data is saved over itself") {
  const Folder folder;
  const fs::path path = folder / "model.onnx";
  write_model_file(holding({ramp(f32, 90'000), ramp(f32, 80'000, 5)}), path, true);
  fs::permissions(path, fs::perms::owner_read);
  FileModel file = read_model_file(path);
  std::swap(file.graph.initializers[0], file.graph.initializers[1]);
  write_model_file(file, path);
  const auto first = folder.files();
  CHECK(first.size() == 2);
  CHECK(fs::status(path).permissions() == fs::perms::owner_read);
  CHECK(read_model_file(path).graph.initializers[0].tensor == ramp(f32, 80'000, 5));
  write_model_file(file, path);
  CHECK((folder.files() == first));

  write_model_file(file, folder / "inline.onnx", false);
  CHECK_FALSE(fs::exists(folder / "inline.onnx.data"));
}

TEST_CASE("a save that fails leaves the folder as it was") {
  const Folder folder;
  const fs::path path = folder / "out.onnx";
  const FileModel other = holding({ramp(f32, 100'000, 1)});
  write_model_file(holding({ramp(f32, 1000)}), path, true);
  const auto refusal = [&](const FileModel& file, const fs::path& target) {
    const auto before = folder.files();
    const std::string result = outcome([&] { write_model_file(file, target, true); });
    CHECK((folder.files() == before));
    return result;
  };

  CHECK_THAT(refusal(other, folder / "nowhere/out.onnx"), StartsWith("invalid") && ContainsSubstring("no folder"));
  CHECK_THAT(refusal(holding({Tensor()}), path), ContainsSubstring("'w' is absent"));
  fs::create_directory(folder / "taken");
  CHECK_THAT(refusal(other, folder / "taken"), ContainsSubstring("taken': it is a directory"));
  REQUIRE(mkfifo((folder / "pipe").c_str(), 0600) == 0);
  CHECK_THAT(refusal(other, folder / "pipe"), ContainsSubstring("not a regular file"));

  SECTION("when the disk is full") {
    rlimit before{};
    REQUIRE(getrlimit(RLIMIT_FSIZE, &before) == 0);
    const rlimit small{50'000, before.rlim_max};
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    REQUIRE(setrlimit(RLIMIT_FSIZE, &small) == 0);
    const std::string result = refusal(other, path);
    setrlimit(RLIMIT_FSIZE, &before);
    std::signal(SIGXFSZ, handler);
    CHECK_THAT(result, ContainsSubstring("out.onnx.data': File too large"));
  }
  SECTION("when the output is the data file of another model") {
    CHECK_THAT(refusal(other, folder / "out.onnx.data"), ContainsSubstring("out.onnx' keeps its weights there"));
  }
  SECTION("when the output is the data file of the source") {
    CHECK_THAT(refusal(read_model_file(path), folder / "out.onnx.data"), ContainsSubstring("weights of the source"));
  }
}

TEST_CASE("weights that another model may point at stay, and no data files pile up") {
  const Folder folder;
  const fs::path path = folder / "out.onnx", kept = folder / "kept.bak";
  const auto save = [&](int from) { write_model_file(holding({ramp(f32, 1000, from)}), path, true); };
  const auto first_weight = [](const fs::path& at) { return read_model_file(at).graph.initializers[0].tensor.at(0); };
  save(0);
  SECTION("renamed") { fs::rename(path, kept); }
  SECTION("copied") { fs::copy(path, kept); }
  SECTION("with a hard link") { fs::create_hard_link(path, kept); }
  SECTION("renamed, and then linked to") {
    fs::rename(path, kept);
    fs::create_symlink("kept.bak", path);
  }
  for (const int from : {1, 2, 3}) {
    save(from);
    CHECK(first_weight(path) == from);
    CHECK(first_weight(kept) == 0);
    CHECK(folder.files().size() == 4);
  }
  write_model_file(holding({ramp(f32, 1000)}), path, false);
  CHECK(first_weight(kept) == 0);
  CHECK(folder.files().size() == 3);
}

TEST_CASE("a data file without a model is used again only if it has the same weights") {
  const Folder folder;
  const fs::path path = folder / "out.onnx";
  for (const int from : {0, 0, 1, 1, 0}) {
    fs::remove(path);
    write_model_file(holding({ramp(f32, 1000, from)}), path, true);
    CHECK(read_model_file(path).graph.initializers[0].tensor.at(0) == from);
  }
  CHECK(contents(folder / "out.onnx.data") == bytes_of(ramp(f32, 1000)));
  CHECK(folder.files().size() == 3);
}

TEST_CASE("a model that lost its weights does not get those of another") {
  const Folder folder;
  write_model_file(holding({ramp(f32, 1000)}), folder / "out.onnx", true);
  fs::rename(folder / "out.onnx", folder / "first.onnx");
  fs::rename(folder / "out.onnx.data", folder / "first.onnx.data");
  write_model_file(holding({ramp(f32, 1000, 1)}), folder / "out.onnx", true);
  CHECK_THAT(outcome([&] { read_model_file(folder / "first.onnx"); }), ContainsSubstring("No such file"));
}

TEST_CASE("a link to the output follows it") {
  const Folder folder;
  fs::create_symlink("out.onnx", folder / "latest.onnx");
  for (const int from : {0, 1}) write_model_file(holding({ramp(f32, 1000, from)}), folder / "out.onnx", true);
  CHECK(read_model_file(folder / "latest.onnx").graph.initializers[0].tensor.at(0) == 1);
  CHECK(folder.files().size() == 3);
}

TEST_CASE("a save that is killed at any point leaves the old model or the new one, whole") {
  const bool external = GENERATE(false, true);
  const Tensor old_weights = ramp(f32, 1000), new_weights = ramp(f32, 2000, 1);
  int olds = 0, news = 0;
  for (int step = 0;; ++step) {
    INFO("step " << step);
    const Folder folder;
    const fs::path path = folder / "out.onnx";
    write_model_file(holding({old_weights}), path, external);
    const bool is_killed = is_killed_at(step, [&] { write_model_file(holding({new_weights}), path, external); });
    const Tensor found = read_model_file(path).graph.initializers.at(0).tensor;
    REQUIRE((found == old_weights || found == new_weights));
    ++(found == old_weights ? olds : news);
    if (is_killed) continue;
    CHECK(folder.files().size() == (external ? 2 : 1));
    break;
  }
  CHECK(olds > 5);
  CHECK(news > 1);
}

TEST_CASE("a deferred tensor is saved piece by piece") {
  struct Copying final : Recipe {
    Tensor source = ramp(f32, 300'000);
    void write(std::size_t offset, std::span<std::byte> out) const override {
      detail::TensorAccess::storage(source).read(offset, out);
    }
  };
  const auto recipe = std::make_shared<Copying>();
  const Tensor tensor = Tensor::deferred(f32, recipe->source.shape(), recipe);
  for (const bool is_external : {false, true}) {
    Folder folder;
    write_model_file(holding({tensor}), folder / "out.onnx", is_external);
    CHECK(read_model_file(folder / "out.onnx").graph.initializers[0].tensor == recipe->source);
  }
  CHECK(detail::TensorAccess::storage(tensor).is_pending());
}

TEST_CASE("a new data file is as private as the model that is replaced") {
  Folder folder;
  const fs::path path = folder.write("out.onnx", "old");
  const fs::perms only_the_owner = fs::perms::owner_read | fs::perms::owner_write;
  fs::permissions(path, only_the_owner);
  write_model_file(holding({ramp(f32, 1000)}), path, true);
  CHECK(fs::status(folder / "out.onnx.data").permissions() == only_the_owner);
}

TEST_CASE("a file cut anywhere is refused") {
  Folder folder;
  write_model_file(folder.read(model_with_everything()), folder / "whole.onnx");
  const std::string whole = contents(folder / "whole.onnx");
  for (std::size_t length = 1; length < whole.size(); ++length) {
    INFO(length);
    CHECK_THAT(outcome([&] { folder.read(whole.substr(0, length)); }), ContainsSubstring("truncated"));
  }
}

TEST_CASE("a mutated file is refused, or settles after one save") {
  Folder folder;
  const std::string whole = model_with_everything();
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = whole;
    for (int k = 0; k <= trial % 3; ++k) {
      const std::size_t position = random() % bytes.size();
      bytes[position] = static_cast<char>(random());
    }
    FileModel file;
    if (outcome([&] { file = folder.read(bytes); }) != "accepted") continue;
    ++accepted;
    INFO("trial " << trial);
    write_model_file(file, folder / "first.onnx");
    write_model_file(read_model_file(folder / "first.onnx"), folder / "second.onnx");
    CHECK(contents(folder / "first.onnx") == contents(folder / "second.onnx"));
    fs::remove(folder / "first.onnx");  // Renaming over a file would make some file systems wait for the disk.
    fs::remove(folder / "second.onnx");
  }
  CHECK(accepted > 200);
}
