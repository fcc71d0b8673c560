#pragma once

#include <optional>
#include <utility>

#include "opmap/core/detail/config.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/graph/queries.hpp"
#include "opmap/ops/detail/file/bind.hpp"
#include "opmap/ops/detail/file/file_model.hpp"
#include "opmap/ops/detail/file/model_writer.hpp"
#include "opmap/ops/ops.hpp"
#include "opmap/ops/quirks.hpp"

namespace opmap::detail {
namespace file {

/// For a model that was built in code: old enough for most runtimes, and new enough for most ops.
inline constexpr int usual_opset = 18;

/// ONNX wants the nodes of a function to mean the same at the model's opset as at its own, and runtimes confuse
/// overloads.
inline bool must_inline_functions(const Module& module, int opset) {
  bool must = false;
  for (const FileFunction* function : called_functions(module)) {
    const std::int64_t own = imported_version(function->opsets, "").value_or(module.opset);
    must = must || !function->overload.empty();
    for_each_node(*function, [&](const FileNode& node) {
      must = must || (node.domain.empty() && find_version(node.op_type, own) != find_version(node.op_type, opset));
    });
  }
  return must;
}

struct Attempt {
  FileModel model;
  Strings refusals;
};

inline Attempt write_as_it_is(const Module& module, int opset) {
  ModelWriter writer(module, opset);
  FileModel model = writer.write();
  return {std::move(model), writer.refusals()};
}

/// Those that the opset can spell, but whose mode it lacks, or for which ONNX Runtime 1.26 would compute something
/// else.
inline Strings nodes_that_change_at(const Module& module, int opset) {
  Strings reasons;
  for_each_node_in(module.main, [&](const AnyNode& node) {
    if (module.opset >= 19 && opset < 19 && may_average_past_its_padding(node))
      reasons.push_back(node.label() + ": before opset 19, what a window overhangs may be averaged too");
    if (module.opset < 13 && opset >= 13 && has_tf_half_pixel_mode(node))
      reasons.push_back(node.label() + ": opset 13 dropped tf_half_pixel_for_nn");
  });
  return reasons;
}

inline Attempt write_at(const Module& module, int opset) {
  if (Strings changed = nodes_that_change_at(module, opset); !changed.empty()) return {{}, std::move(changed)};
  const bool must_inline = must_inline_functions(module, opset);
  bool must_expand = false;
  for_each_node_in(module.main, [&](const AnyNode& node) {
    must_expand = must_expand || (is_legacy(node) && why_inexpressible(node, opset));
  });
  if (!must_inline && !must_expand) return write_as_it_is(module, opset);
  Module changed(module);
  if (must_inline) bind(changed, {});
  expand_legacy_nodes(changed.main, opset);
  return write_as_it_is(changed, opset);
}

/// A quick way to rule an opset out.
inline bool refuses_a_node(const Module& module, int opset) {
  bool refused = false;
  for_each_node_in(module.main, [&](const AnyNode& node) {
    refused = refused || (!is_legacy(node) && why_inexpressible(node, opset));
  });
  return refused;
}

}  // namespace file

OPMAP_COMPILED_ONCE FileModel export_model(const Module& module, std::optional<int> opset) {
  const int wanted = opset.value_or(module.opset != 0 ? module.opset : file::usual_opset);
  if (wanted < 1 || wanted > ops::newest_opset)
    throw_unsupported("there is no opset ", wanted, ": opmap knows those from 1 to ", ops::newest_opset);
  file::Attempt first = file::write_at(module, wanted);
  if (first.refusals.empty()) return std::move(first.model);
  for (int higher = wanted + 1; !opset && higher <= ops::newest_opset; ++higher) {
    if (file::refuses_a_node(module, higher)) continue;
    file::Attempt next = file::write_at(module, higher);
    if (next.refusals.empty()) return std::move(next.model);
  }
  throw_unsupported("the model cannot be written at opset ", wanted, opset ? "" : " or any later one", ":\n  ",
                    join(first.refusals, "\n  "));
}

}  // namespace opmap::detail
