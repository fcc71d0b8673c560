#pragma once

// Reports as JSON, and as one self-contained page. See docs/verifying.md. Header-only, this needs nlohmann/json.

#include <optional>
#include <string>

#include "opmap/describe/report_contents.hpp"
#include "opmap/lower/report.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

OPMAP_COMPILED_ONCE std::string to_json(const ReportFile& report);
OPMAP_COMPILED_ONCE std::string to_html(const ReportFile& report);

namespace detail {

/// Says so if `after` takes over twice the FLOPs of `before`, or moves over twice its bytes.
OPMAP_COMPILED_ONCE std::optional<std::string> cost_warning(const Graph<>& before, const Graph<>& after);

}  // namespace detail
}  // namespace opmap

#ifndef OPMAP_COMPILED
#include "opmap/describe/detail/report_file_impl.hpp"
#endif
