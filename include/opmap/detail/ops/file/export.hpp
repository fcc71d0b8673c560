#pragma once

#include <optional>

#include "opmap/detail/core/config.hpp"
#include "opmap/detail/graph/store.hpp"
#include "opmap/detail/ops/file/file_model.hpp"

namespace opmap::detail {

/// The model at exactly this opset; or else at its own, raised as far as its nodes need.
/// Throws one Error that lists all nodes which cannot be written.
OPMAP_GATE FileModel export_model(const Module& module, std::optional<int> opset);

}  // namespace opmap::detail

#ifndef OPMAP_COMPILED
#include "opmap/detail/ops/file/export_impl.hpp"
#endif
