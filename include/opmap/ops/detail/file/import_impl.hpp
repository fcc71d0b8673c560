#pragma once

#include <memory>
#include <utility>

#include "opmap/core/detail/config.hpp"
#include "opmap/core/detail/dim_memo.hpp"
#include "opmap/graph/detail/store.hpp"
#include "opmap/ops/detail/file/binder.hpp"
#include "opmap/ops/detail/file/file_model.hpp"

namespace opmap::detail {
namespace file {

/// 0 if ONNX's own domain is not imported.
inline int checked_opset(std::span<const FileOpset> opsets) {
  const std::optional<std::int64_t> opset = imported_version(opsets, "");
  if (opset && *opset < 1) throw_invalid("there is no opset ", *opset);
  if (opset && *opset > ops::newest_opset)
    throw_unsupported("opset ", *opset, " is newer than ", ops::newest_opset, ", the newest that opmap knows");
  return static_cast<int>(opset.value_or(0));
}

}  // namespace file

OPMAP_COMPILED_ONCE std::shared_ptr<Module> import_model(FileModel model, const Caps& caps) {
  if (model.opsets.empty()) throw_invalid("the model imports no opset");
  file::for_each_node(model.graph.nodes, [&](const FileNode& node) {
    if (node.domain.empty() && !file::imported_version(model.opsets, ""))
      model.opsets.push_back({"", file::implied_opset});
  });
  auto module = std::make_shared<Module>();
  const DimMemo memo;
  module->context.caps = caps;
  module->opset = file::checked_opset(model.opsets);
  for (const FileFunction& function : model.functions) file::checked_opset(function.opsets);

  const FileGraph graph = std::exchange(model.graph, {});
  module->file = std::make_shared<const FileModel>(std::move(model));
  const file::Functions functions(module->file.get());
  const file::Reading reading{*module->file, functions};
  file::GraphReader(reading, module->main).read_graph(graph);
  // A subgraph is read before its node tells the types of its inputs.
  file::Binder(*module, {}).run(false);
  return module;
}

}  // namespace opmap::detail
