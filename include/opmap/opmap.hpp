#pragma once

// All that needs only Eigen. Narrower headers compile faster.

#include "opmap/core/parse_dim.hpp"
#include "opmap/dsl.hpp"
#include "opmap/eval/evaluate.hpp"
#include "opmap/graph/print.hpp"
#include "opmap/graph/validate.hpp"
#include "opmap/layout/io_layout.hpp"
#include "opmap/lower/convert.hpp"
#include "opmap/lower/covers.hpp"
#include "opmap/lower/in_layout.hpp"
#include "opmap/lower/partition.hpp"
#include "opmap/precision/half.hpp"
#include "opmap/precision/int8.hpp"
#include "opmap/rewrite/apply_rules.hpp"
#include "opmap/rewrite/interface.hpp"
#include "opmap/verify/compare.hpp"
#include "opmap/verify/extract.hpp"
#include "opmap/verify/inputs.hpp"
#include "opmap/verify/plausible_inputs.hpp"
#include "opmap/verify/verify.hpp"
#include "opmap/version.hpp"
