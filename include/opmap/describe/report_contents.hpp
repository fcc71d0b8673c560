#pragma once

#include <optional>
#include <string>

#include "opmap/lower/report.hpp"
#include "opmap/verify/verification.hpp"

namespace opmap {

/// All that a report's file tells. Each part may be absent.
struct ReportFile {
  /// Why a run has ended early.
  struct Failure {
    std::string kind;  ///< "usage", "invalid", "unsupported" or "out_of_memory".
    std::string message;
  };
  std::string title{};
  std::optional<Report> conversion{};
  std::optional<Verification> verification{};
  std::optional<Graph<>> before{};  ///< With both graphs, it tells their FLOPs and the bytes that they move.
  std::optional<Graph<>> after{};
  std::vector<Graph<>> parts{};  ///< Of a partition. With them, the page tells the ops of each.
  std::optional<Failure> failure{};
};

}  // namespace opmap
