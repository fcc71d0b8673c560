#pragma once

#include <algorithm>
#include <cstdio>
#include <string>
#include <vector>

#include "opmap/describe/detail/report/json.hpp"
#include "progress.hpp"

namespace opmap::command {

using detail::reporting::dump, detail::reporting::Json;
using Table = std::vector<std::vector<std::string>>;

inline void print(const std::string& text, std::FILE* stream = stdout) {
  ProgressLine::hide();
  if (stream == stderr) std::fflush(stdout);  // Both may go to one file.
  std::fwrite(text.data(), 1, text.size(), stream);
}

/// Where this thread's warnings go in place of standard error, if it is set.
inline thread_local Strings* collected_warnings = nullptr;

/// Says each text once, however often a file is read.
inline void warn(const std::string& text) {
  thread_local Strings printed;
  Strings& told = collected_warnings != nullptr ? *collected_warnings : printed;
  if (lists::is_in(told, text)) return;
  told.push_back(text);
  if (collected_warnings == nullptr) print("warning: " + text + "\n", stderr);
}

/// Throws if any of what was printed did not arrive.
inline void finish_printing() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) throw_invalid("cannot write to standard output");
  if (std::ferror(stderr) != 0) throw_invalid("cannot write to standard error");
}

/// An object's text, led by the version of its format.
inline std::string dump_versioned(const Json& object) {
  Json versioned{{"format", detail::reporting::report_format}};
  versioned.update(object);
  return dump(versioned);
}

/// What this thread's run of the command leaves for its end, when it is known whether it has failed.
struct PendingOutput {
  std::string json{};    ///< The one object that --json prints.
  std::string report{};  ///< The file that --report names, once it is known to be safe to write.
};
inline thread_local PendingOutput pending_output;

inline void print_json(const Json& json) { pending_output.json = dump_versioned(json); }

inline void print_table(const Table& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t k = 0; k < row.size(); ++k) widths[k] = std::max(widths[k], row[k].size());
  }
  for (const auto& row : rows) {
    std::string line;
    for (std::size_t k = 0; k < row.size(); ++k) line += "  " + row[k] + std::string(widths[k] - row[k].size(), ' ');
    print(line.substr(0, line.find_last_not_of(' ') + 1) + "\n");
  }
}

}  // namespace opmap::command
