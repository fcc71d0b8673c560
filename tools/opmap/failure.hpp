#pragma once

// How a run that fails ends: with a message, and with the JSON and the report that were asked for.

#include "commands.hpp"
#include "opmap/describe/report_contents.hpp"

namespace opmap::command {

/// Call this in a handler. Prints what was thrown and what would help, and returns it.
ReportFile::Failure tell_of_exception();

/// Adds the failure to the JSON if that is wanted, and writes it as the report if the run has none.
ExitStatus end_with(const ReportFile::Failure& failure, bool wants_json);

}  // namespace opmap::command
