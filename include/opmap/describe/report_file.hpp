#pragma once

// Reports as JSON, and as one self-contained page. See docs/verifying.md. Header-only, this needs nlohmann/json.

#include <optional>
#include <string>

#include "opmap/lower/report.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

/// All that a report's file tells. Each part may be absent.
struct ReportFile {
  std::string title{};
  std::optional<Report> conversion{};
  std::optional<Verification> verification{};
  std::optional<Graph<>> before{};  ///< With both graphs, it tells their FLOPs and the bytes that they move.
  std::optional<Graph<>> after{};
};

OPMAP_GATE std::string to_json(const ReportFile& report);
OPMAP_GATE std::string to_html(const ReportFile& report);

namespace detail {

/// Says so if `after` takes over twice the FLOPs of `before`, or moves over twice its bytes.
OPMAP_GATE std::optional<std::string> cost_warning(const Graph<>& before, const Graph<>& after);

}  // namespace detail
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/detail/describe/report_file_impl.hpp"
#endif
