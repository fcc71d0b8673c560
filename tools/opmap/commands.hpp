#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "opmap/core/caps.hpp"
#include "opmap/onnx/options.hpp"
#include "opmap/precision/options.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap::command {

enum ExitStatus : int { done = 0, refused = 1, bad_input = 2 };

// A caller in the same process may hand over in memory what an option would name. The option then holds a label.

struct ModelBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner;  ///< Null for a model in a file.
  onnx::FilesInMemory data_files;
  bool is_copied = false;  ///< Of a file, whose owner may write to it while the result lives.
};

/// Each has its tensors by the names of the inputs. One without a name goes by its position.
using GivenSets = std::vector<std::vector<onnx::NamedTensor>>;

struct Engines {
  Engine result{};
  Engine unknown_ops{};  ///< Runs those parts of the reference that the evaluator cannot.
};

struct LayoutFlags {
  std::string name;
  std::vector<std::string> io;
};

struct PrecisionFlags {
  std::string name;
  std::string calibration;
  std::optional<double> percentile;
  std::optional<double> max_error;
  std::vector<std::string> kept_nodes;
  std::optional<GivenSets> sets;
  ErrorMetric metric;
};

/// A model, and how to convert it.
struct Source {
  std::string model;
  ModelBytes bytes;
  std::vector<std::string> dims;
  std::vector<std::string> dim_ranges;
  std::vector<std::string> input_shapes;
  std::vector<std::string> input_ranges;
  std::vector<std::string> input_values;
  bool freezes_initializers = false;
  std::optional<std::int64_t> cache_length;
  std::int64_t tokens = 1;  ///< Of one run with that cache.
  std::vector<std::string> io_types;
  std::vector<std::string> outputs;
  std::optional<int> opset;
  bool fallback = false;
  std::vector<std::string> host_nodes;
  bool no_simplify = false;
  std::vector<std::string> skipped_rules;
  std::vector<std::string> allowed_rules;
  std::vector<std::string> explained_rules;
  std::vector<std::string> assumptions;
  bool weighs_assumptions = false;
  std::optional<std::size_t> stop_after;
  std::vector<std::string> op_descriptions;
  LayoutFlags layout;
  PrecisionFlags precision;
  Caps caps;
};

/// How to compare two models, and where to say what was found.
struct Checks {
  std::string inputs;
  std::optional<double> max_absolute;
  std::optional<double> max_relative;
  std::optional<double> max_mean;
  std::optional<double> min_cosine;
  std::optional<double> max_slowdown;
  std::string case_folder;
  std::string report;
  std::optional<GivenSets> sets;
  std::string engine;
  Engines engines;  ///< What `engine` stands for.
};

struct Convert {
  Source source;
  std::string out;
  std::string parts;
  std::optional<std::int64_t> prompt_length;
  std::string target;
  bool verify = false;
  Checks checks;
  bool json = false;
};

struct Inspect {
  Source source;
  std::vector<std::string> targets;
  bool json = false;
};

struct Targets {
  std::string name;
  std::vector<std::string> op_descriptions;
  bool json = false;
};

struct Run {
  std::string model;
  ModelBytes bytes;
  std::optional<std::vector<onnx::NamedTensor>> set;
  std::string inputs;
  std::string out;
  std::vector<std::string> op_descriptions;
  Caps caps;
  bool profile = false;
  bool json = false;
};

struct Verify {
  std::string reference;
  std::string result;
  ModelBytes reference_bytes;
  ModelBytes result_bytes;
  std::vector<std::string> op_descriptions;
  Caps caps;
  Checks checks;
  bool json = false;
};

struct Extract {
  std::string model;
  std::string node;
  std::vector<std::string> from;
  std::vector<std::string> to;
  std::vector<std::string> op_descriptions;
  std::string inputs;
  std::string out;
  Caps caps;
  bool ascend = false;
  bool json = false;
};

struct OpNew {
  std::string model;
  std::string out = "ops";
  Caps caps;
  std::vector<std::string> op_descriptions;
  bool json = false;
};

struct OpImport {
  std::string file;
  std::string out;
  std::string domain = "ascend";
  bool json = false;
};

/// `op check`, or `op test` if it `runs`.
struct OpCheck {
  std::vector<std::string> descriptions;
  std::string model;
  Caps caps;
  bool runs = false;
  bool json = false;
};

using Command = std::variant<Convert, Inspect, Targets, Run, Verify, Extract, OpNew, OpImport, OpCheck>;

/// The words do not include the program's name, nor need they have a file to write. Throws if they are misused.
Command parse_call(const std::vector<std::string>& words);

/// Gives what `--engine` names, or throws.
using FindEngines = std::function<Engines(const std::string& name)>;

/// The whole command, which prints its errors. Without `find_engines` it has none.
ExitStatus run_command(const std::vector<std::string>& words, const FindEngines& find_engines = {});

ExitStatus execute(const OpNew& command);
ExitStatus execute(const OpImport& command);
ExitStatus execute(const OpCheck& command);
ExitStatus execute(const Convert& command);
ExitStatus execute(const Inspect& command);
ExitStatus execute(const Targets& command);
ExitStatus execute(const Run& command);
ExitStatus execute(const Verify& command);
ExitStatus execute(const Extract& command);

}  // namespace opmap::command
