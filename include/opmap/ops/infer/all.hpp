#pragma once

#include "opmap/graph/builder.hpp"
#include "opmap/ops/generated/op_structs.hpp"
