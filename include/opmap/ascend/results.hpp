#pragma once

#include <map>
#include <string>

#include "opmap/verify/verification.hpp"

namespace opmap::ascend {

/// The keys of each map can name files: they differ even where letter case is ignored.
struct Imported {
  std::map<std::string, std::string> descriptions{};  ///< The text of an op description for each op.
  std::map<std::string, TestCase> cases{};            ///< One node and inputs for each instance of an op.
  Strings notes{};                                    ///< What was left out or changed.
};

struct Exported {
  std::string text{};  ///< Of the single-op file.
  Strings notes{};     ///< What Ascend's op takes or gives that the node does not.
};

}  // namespace opmap::ascend
