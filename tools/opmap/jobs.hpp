#pragma once

// The work of the commands, without their printing. The Python package calls these too.

#include <filesystem>
#include <string>
#include <vector>

#include "commands.hpp"
#include "conversion.hpp"
#include "file_plan.hpp"
#include "litert.hpp"
#include "opmap/describe/report_file.hpp"
#include "opmap/eval/options.hpp"

namespace opmap::command {

struct Converted {
  ReportFile findings;  ///< Its `after` is the result, unless that is refused.
  std::vector<Part<AnyOp>> parts{};
  TfliteExtras extras{};
  FilePlan plan{};
  std::string refusal{};  ///< What would help, and the causes.

  [[nodiscard]] bool is_right() const { return findings.after && (!findings.verification || *findings.verification); }
};

/// Writes only the `--parts`.
Converted convert_model(Convert command);

/// In the format that its extension names.
void save_result(const Converted& converted, const std::filesystem::path& out);

/// Throws if the result was made to be a .tflite file.
void require_onnx_form(const Converted& converted);

struct Compared {
  ReportFile findings;
  FilePlan plan;
};

Compared verify_models(const Verify& command);

Json inspect_model(const Inspect& command);

std::vector<onnx::NamedTensor> run_model(const Run& command, const EvalOptions& options = {});

}  // namespace opmap::command
