#pragma once

// All that a rule is written with. The rules that ship use nothing else.

#include "opmap/graph/body_inliner.hpp"
#include "opmap/graph/decomposition.hpp"
#include "opmap/rewrite/expression.hpp"
#include "opmap/rewrite/match.hpp"
#include "opmap/rewrite/queries.hpp"
#include "opmap/rewrite/rule.hpp"
#include "opmap/rewrite/term.hpp"

namespace opmap::rules {

using namespace lists;
using namespace query;
using namespace wording;

}  // namespace opmap::rules
