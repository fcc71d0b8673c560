#include "failure.hpp"

#include <cstdio>
#include <exception>
#include <filesystem>
#include <new>
#include <string>

#include "caps.hpp"
#include "checks.hpp"
#include "output.hpp"

namespace opmap::command {
namespace {

std::string with_advice(std::string message) {
  const auto says = [&](std::string_view words) { return message.find(words) != std::string::npos; };
  const std::string cap = option_to_raise(message);
  if ((says("the op is unknown") || says("has no such op")) && !says(detail::how_to_describe_an_op))
    message += detail::cat('\n', detail::how_to_describe_an_op);
  return cap.empty() ? message : detail::cat(message, "\nIf you trust the model, raise that with ", cap, '.');
}

ReportFile::Failure current_failure() {
  try {
    throw;
  } catch (const Error& error) {
    return {error.kind() == Error::Kind::invalid ? "invalid" : "unsupported", with_advice(error.what())};
  } catch (const std::bad_alloc&) {
    return {"out_of_memory", "out of memory"};
  } catch (const std::exception& error) {
    return {"invalid", detail::printable(error.what())};
  }
}

/// A refusal and a fault have written their own report. Any other must not outlive a later failure, and a file that is
/// no report stays.
void report_failure(const ReportFile::Failure& failure, ExitStatus status) {
  Checks checks;
  checks.report = pending_output.report;
  if (checks.report.empty()) return;
  try {
    if (status == bad_input) remove_old_report(checks.report);
    if (!std::filesystem::exists(checks.report)) write_report({.title = "no result", .failure = failure}, checks);
  } catch (const std::exception&) {
    return;  // The first failure is the one to tell, and is often that this file cannot be written.
  }
}

}  // namespace

ReportFile::Failure tell_of_exception() {
  ReportFile::Failure failure = current_failure();
  print("opmap: " + failure.message + "\n", stderr);
  return failure;
}

ExitStatus end_with(const ReportFile::Failure& failure, bool wants_json) {
  const ExitStatus status = failure.kind == "usage" || failure.kind == "invalid" ? bad_input : refused;
  report_failure(failure, status);
  if (!wants_json) return status;
  const bool has_findings = !pending_output.json.empty() && failure.kind != "out_of_memory";
  Json json = has_findings ? Json::parse(pending_output.json) : Json::object();
  json["error"] = detail::reporting::as_json(failure);
  print(dump_versioned(json));
  std::fflush(stdout);
  return status;
}

}  // namespace opmap::command
