#pragma once

// What `opmap convert` and `opmap verify` share.

#include <filesystem>
#include <string>

#include "commands.hpp"
#include "file_plan.hpp"
#include "opmap/describe/report_file.hpp"

namespace opmap::command {

inline std::string file_name(const std::string& path) { return std::filesystem::path(path).filename().string(); }

/// Call this before anything can fail, so that no older report outlives a failed run. Any other file stays.
void remove_old_report(const std::string& path);

/// Adds the inputs and the folder for a case.
void plan_checks(FilePlan& plan, const Checks& checks);
void plan_report(FilePlan& plan, const Checks& checks);

VerifyOptions verify_options(const Checks& checks, std::vector<std::vector<Tensor>> inputs);

/// If one is asked for.
void write_report(const ReportFile& findings, const Checks& checks);

void warn_of_cost(const ReportFile& findings);

/// Empty if there is none. Writes its minimal case, if a folder is given.
std::string explain_fault(const ReportFile& findings, const std::string& case_folder, const FilePlan& plan);

/// Prints the findings, and writes the report. For a fault, it writes the minimal case, and then throws.
void publish(const ReportFile& findings, const Checks& checks, const FilePlan& plan, const std::string& default_case,
             bool as_data);

}  // namespace opmap::command
