#pragma once

#include "opmap/rules/decompose/helpers.hpp"

namespace opmap::rules {

using NetworkRoutes = Routes<>;

}  // namespace opmap::rules
