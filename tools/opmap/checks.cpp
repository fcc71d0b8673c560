#include "checks.hpp"

#include <cerrno>

#include <unistd.h>

#include "opmap/core/progress.hpp"
#include "opmap/describe/detail/report/page.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/onnx/test_case.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

bool is_report(const std::string& path) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent) || ::access(path.c_str(), R_OK) != 0) return false;
  const detail::wire::MappedFile file(path);
  constexpr std::string_view head = detail::reporting::page_head;
  if (path.ends_with(".html")) return file.bytes().starts_with(head.substr(0, head.find("body {")));
  if (!path.ends_with(".json")) return false;
  const Json json = Json::parse(file.bytes(), nullptr, false);
  return json.contains("verification") || json.contains("converts") ||
         (json.contains("format") && json.contains("error"));
}

/// Returns a line that says where it went.
std::string write_minimal_case(const Verification::Fault& fault, const std::filesystem::path& path, FilePlan plan) {
  std::string lack;
  try {
    const OutputFolder folder = detail::wire::case_folder(path);
    plan.writes(folder);
    folder.write([&](const std::filesystem::path& staging) {
      detail::write_case_files(*fault.minimal, staging);
      try {
        if (fault.rewritten) onnx::save(*fault.rewritten, staging / "rewritten.onnx");
      } catch (const Error& error) {
        lack = detail::cat(", but without rewritten.onnx: ", error.what());
      }
    });
  } catch (const Error& error) {
    return detail::cat("\n  its case is not written (--case names the folder): ", error.what());
  }
  return detail::cat("\n  a case of ", detail::counted(fault.minimal->graph.nodes().size(), "node"), " is in ",
                     detail::quote(path.string()), lack);
}

}  // namespace

void remove_old_report(const std::string& path) {
  if (is_report(path) && ::unlink(path.c_str()) != 0 && errno != ENOENT)
    detail::wire::throw_system_error("replace", path);
}

void plan_checks(FilePlan& plan, const Checks& checks) {
  plan.reads_samples(checks.inputs);
  if (!checks.case_folder.empty()) plan.writes(detail::wire::case_folder(checks.case_folder));
}

void plan_report(FilePlan& plan, const Checks& checks) {
  if (checks.report.empty()) return;
  if (!checks.report.ends_with(".html") && !checks.report.ends_with(".json"))
    throw_invalid("a report's name ends in .html or .json, unlike ", detail::quote(checks.report));
  plan.writes(checks.report);
  pending_output.report = checks.report;
}

VerifyOptions verify_options(const Checks& checks, std::vector<std::vector<Tensor>> inputs) {
  VerifyOptions options{.thresholds = {checks.max_absolute, checks.max_relative, checks.max_mean, checks.min_cosine},
                        .max_slowdown = checks.max_slowdown};
  options.inputs = std::move(inputs);
  options.result = checks.engines.result;
  if (const auto& otherwise = checks.engines.unknown_ops.run) {
    options.reference.run = [otherwise](const Graph<>& graph, const std::vector<Tensor>& tensors) {
      return lists::all_of(graph.nodes(), &detail::can_evaluate) ? evaluate(graph, tensors) : otherwise(graph, tensors);
    };
  }
  return options;
}

void write_report(const ReportFile& findings, const Checks& checks) {
  if (checks.report.empty()) return;
  detail::wire::write_text_file(checks.report,
                                checks.report.ends_with(".html") ? to_html(findings) : to_json(findings));
}

void warn_of_cost(const ReportFile& findings) {
  if (!findings.before || !findings.after) return;
  if (const auto warning = detail::cost_warning(*findings.before, *findings.after)) warn(*warning);
}

std::string explain_fault(const ReportFile& findings, const std::string& case_folder, const FilePlan& plan) {
  if (!findings.verification || !findings.verification->fault) return {};
  const Verification::Fault& fault = *findings.verification->fault;
  const bool has_case = fault.minimal && !case_folder.empty();
  return detail::show_fault(fault) + (has_case ? write_minimal_case(fault, case_folder, plan) : "");
}

void publish(const ReportFile& findings, const Checks& checks, const FilePlan& plan, const std::string& default_case,
             bool as_data) {
  if (as_data) pending_output.json = to_json(findings);
  if (findings.verification && !as_data) print(detail::show_checks(*findings.verification));
  warn_of_cost(findings);
  if (!checks.report.empty()) finish_printing();
  write_report(findings, checks);
  const std::string fault =
      explain_fault(findings, checks.case_folder.empty() ? default_case : checks.case_folder, plan);
  std::fflush(stdout);
  if (!fault.empty()) throw_unsupported(fault);
}

}  // namespace opmap::command
