#pragma once

// The types that a file declares for the inner values of a graph.

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <optional>
#include <utility>
#include <vector>

#include "opmap/core/lists.hpp"
#include "opmap/ops/detail/file/declarations.hpp"
#include "opmap/ops/detail/file/size_names.hpp"
#include "opmap/ops/ops.hpp"

namespace opmap::detail::file {

class ValueInfos {
 public:
  enum class Detail : std::uint8_t {
    needed,  ///< Only what a reader cannot do without. The body of a function serves several dtypes.
    dtypes,  ///< Also every dtype.
    shapes,  ///< Also every shape.
  };

  /// `names` are those of the values in `graph`, which is `store` as it is written.
  static void add_to(FileGraph& graph, const Store& store, const Strings& names, int opset, Detail detail) {
    ValueInfos infos(names, opset, detail);
    if (detail == Detail::shapes) infos.size_names_.emplace(store, graph);
    const std::vector<NodeId> ids = store.node_ids();
    for (const NodeId id : ids) infos.note_need(AnyNode(store, id));
    std::vector<bool> is_output(names.size());
    for (std::size_t k = 0; k < store.output_count(); ++k) {
      if (const ValueId id = store.output(k); id != no_value && names[id] == graph.outputs[k].name)
        is_output[id] = true;
    }
    const auto declare = [&](ValueId id) {
      if (id == no_value || names[id].empty() || is_output[id]) return;
      Type type = infos.type_of(Value(store, id));
      if (type.dtype != DType::unknown) graph.value_infos.push_back({names[id], std::move(type)});
    };
    for (const ValueId id : store.captures()) declare(id);
    for (const NodeId id : ids) {
      for (const ValueId result : store.node(id).outputs) declare(result);
    }
  }

 private:
  ValueInfos(const Strings& names, int opset, Detail detail) : names_(names), opset_(opset), detail_(detail) {}

  /// ONNX's inference may lose track of an input's type. It then crashes on the indices of a MaxUnpool, and takes a
  /// Resize's sizes for empty. A capture is declared in the subgraph, as the demand holds only where that runs.
  void note_need(const AnyNode& node) {
    if (node.is<ops::MaxUnpool>() && node.input(1).has_rank())
      needs_.emplace(node.input(1).id(), with_rank_alone(node.input(1).type()));
    const auto resize = node.as<ops::Resize>();
    if (!resize || !node.input(3) || !node.input(0).has_rank()) return;
    if (const Value scales = node.input(2); scales && !(scales.is_constant() && scales.constant().size() == 0)) return;
    const Ints axes = (*resize)->axes.value_or(Ints());
    needs_.emplace(node.input(3).id(), Type(i64, {axes.empty() ? node.input(0).rank() : std::ssize(axes)}));
  }

  /// Without a dtype if the value is not to be declared.
  Type type_of(Value value) {
    const auto found = value.is_constant() ? needs_.end() : needs_.find(value.id());
    const Type* need = found != needs_.end() ? &found->second : nullptr;
    if (need != nullptr && all_of(*need->shape, [](const Dim& size) { return size.is_constant(); })) return *need;
    const std::optional<AnyNode> producer = value.producer();
    if (!producer) return need != nullptr ? *need : Type();
    const bool is_old_mask = opset_ < 10 && producer->is<ops::Dropout>() && value != producer->output(0);
    if (is_old_mask) return {};  // It was no bool then.

    Type type(value.dtype());
    type.kind = value.type().kind;
    if (type.kind == Type::Kind::tensor && value.has_rank()) {
      if (size_names_) return with_sizes(value);
      if (opset_ == 10 && producer->is<ops::Slice>()) return with_sliced_sizes(value, producer->input(0));
      if (need != nullptr || producer->opaque() != nullptr) return with_rank_alone(value.type());
    }
    if (type.kind == Type::Kind::unknown || type.kind == Type::Kind::other) return {};
    return detail_ != Detail::needed || producer->opaque() != nullptr ? type : Type();
  }

  Type with_sizes(Value value) {
    Shape shape = value.shape();
    for (Dim& size : shape) size = (*size_names_)(size);
    return {value.dtype(), std::move(shape)};
  }

  /// At opset 10, ONNX's inference lets a sliced axis keep the name of its size, unless the file gives it another.
  [[nodiscard]] Type with_sliced_sizes(Value slice, Value whole) const {
    if (!whole.has_rank() || whole.rank() != slice.rank()) return {};
    Type type = with_rank_alone(slice.type());
    for (std::size_t k = 0; k < slice.shape().size(); ++k) {
      if (!whole.shape()[k].is_constant() && whole.shape()[k] != slice.shape()[k])
        (*type.shape)[k] = Dim::symbol(cat(names_[slice.id()], "_size_", k));
    }
    return type;
  }

  const Strings& names_;
  int opset_;
  Detail detail_;
  std::optional<SizeNames> size_names_;
  std::map<ValueId, Type> needs_;
};

}  // namespace opmap::detail::file
