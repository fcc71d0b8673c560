#pragma once

#include <cstdint>
#include <string>

#include "opmap/core/attribute.hpp"

namespace opmap {

/// A node whose op opmap has no type for. It passes through untouched.
struct OpaqueOp {
  std::string domain;
  std::string name;
  std::string overload;
  std::int64_t version = 1;  ///< Of its domain, in the model that it came from.
  Attributes attributes;
  std::string why;  ///< For a standard op: what kept it from being typed.
};

}  // namespace opmap
