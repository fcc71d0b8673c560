#include "checks.hpp"

#include <memory>

#include <unistd.h>

#include "opmap/detail/onnx/output_file.hpp"
#include "opmap/onnx/test_case.hpp"
#include "output.hpp"
#include "progress.hpp"
#include "tensor_files.hpp"

namespace opmap::command {
namespace {

void write_report(const ReportFile& findings, const std::string& path) {
  detail::wire::OutputFile file(path);
  file.write(path.ends_with(".html") ? to_html(findings) : to_json(findings));
  file.commit();
}

/// Returns a line that says where it went.
std::string write_minimal_case(const Verification::Fault& fault, const std::filesystem::path& folder) {
  try {
    onnx::save_case(*fault.minimal, folder);
    std::filesystem::remove(folder / "rewritten.onnx");
    if (fault.rewritten) onnx::save(*fault.rewritten, folder / "rewritten.onnx");
  } catch (const Error& error) {
    return detail::cat("\n  its case could not be written whole: ", error.what());
  }
  return detail::cat("\n  a case of ", detail::counted(fault.minimal->graph.nodes().size(), "node"), " is in ",
                     detail::quote(folder.string()));
}

}  // namespace

void require_report_format(const Checks& checks) {
  if (checks.report.empty() || checks.report.ends_with(".html") || checks.report.ends_with(".json")) return;
  detail::throw_invalid("a report's name ends in .html or .json, unlike ", detail::quote(checks.report));
}

VerifyOptions verify_options(const Checks& checks, const Graph<>& reference) {
  VerifyOptions options{.thresholds = {checks.max_absolute, checks.max_relative, checks.max_mean, checks.min_cosine},
                        .max_slowdown = checks.max_slowdown};
  if (!checks.inputs.empty()) options.inputs = read_input_sets(reference, checks.inputs);
  if (::isatty(STDERR_FILENO) != 0) {
    options.progress = [line = std::make_shared<ProgressLine>()](std::string_view stage, std::size_t finished,
                                                                 std::size_t total) {
      line->show(stage, finished, total);
    };
  }
  return options;
}

void publish(const ReportFile& findings, const Checks& checks, const std::string& default_case, bool as_data) {
  if (as_data) print(to_json(findings));
  if (findings.verification && !as_data) print(detail::show_checks(*findings.verification));
  if (const auto warning =
          findings.before && findings.after ? detail::cost_warning(*findings.before, *findings.after) : std::nullopt)
    print("warning: " + *warning + "\n", stderr);
  if (!checks.report.empty()) write_report(findings, checks.report);
  if (!findings.verification || !findings.verification->fault) return;
  const Verification::Fault& fault = *findings.verification->fault;
  const std::string& folder = checks.case_folder.empty() ? default_case : checks.case_folder;
  std::fflush(stdout);
  detail::throw_unsupported(detail::show_fault(fault),
                            fault.minimal && !folder.empty() ? write_minimal_case(fault, folder) : "");
}

}  // namespace opmap::command
