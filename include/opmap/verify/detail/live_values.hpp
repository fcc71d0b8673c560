#pragma once

#include <algorithm>
#include <map>

#include "opmap/core/lists.hpp"
#include "opmap/verify/detail/slice.hpp"
#include "opmap/verify/inputs.hpp"

namespace opmap::detail::checking {

/// The values of a graph that is being rewritten, computed when they are asked for. Rewrites go down the graph, so
/// it keeps the values that later nodes read, and some recent ones.
class LiveValues {
 public:
  LiveValues(const Store& main, const Tensors& inputs) : main_(main) {
    for (std::size_t k = 0; k < inputs.size(); ++k) known_[main.inputs()[k]] = {inputs[k]};
  }

  Tensors of(const Store& store, const ValueIds& ids) {
    Tensors tensors;
    for (const ValueId id : ids) tensors.push_back(of(store, id));
    return tensors;
  }

  void forget_from(ValueId first) { known_.erase(known_.lower_bound(first), known_.end()); }

 private:
  struct Known {
    Tensor tensor;
    std::size_t last_asked = 0;
  };

  Tensor of(const Store& store, ValueId id) {
    const ValueData& value = store.value(id);
    if (value.constant) return value.constant;
    if (&store == &main_) return of_main(id);
    if (value.producer == boundary) return handed_to_body(store, id);
    return computed(store, cone_of(store, {id}, [](ValueId) { return false; }))[0];
  }

  Tensors computed(const Store& store, const Cone& cone) {
    return evaluate(Graph<>(module_of_cone(store, cone)), of(store, cone.inputs));
  }

  Tensor of_main(ValueId id) {
    if (const auto found = known_.find(id); found != known_.end()) {
      found->second.last_asked = ++requests_;
      return found->second.tensor;
    }
    if (main_.value(id).producer == boundary) throw_unsupported("the input has no value");
    const std::uint64_t place = main_.node(main_.value(id).producer).order;
    Cone cone = cone_of(main_, {id}, [&](ValueId each) { return known_.contains(each); });
    for (const NodeId node : cone.nodes) {
      for (const ValueId output : main_.node(node).outputs) {
        const bool is_other_tensor =
            output != no_value && output != id && main_.value(output).type.kind == Type::Kind::tensor;
        if (is_other_tensor && is_read_after(output, place)) cone.outputs.push_back(output);
      }
    }
    const Tensors tensors = computed(main_, cone);
    forget_oldest_before(place);
    for (std::size_t k = 0; k < tensors.size(); ++k) known_[cone.outputs[k]] = {tensors[k], ++requests_};
    return tensors[0];
  }

  [[nodiscard]] bool is_read_after(ValueId id, std::uint64_t place) const {
    return any_of(main_.value(id).uses, [&](Use use) { return main_.node(use.node).order > place; });
  }

  /// Of the values that nothing after this place reads, it keeps a few, and more if they are small.
  void forget_oldest_before(std::uint64_t place) {
    constexpr std::size_t few = 8, most = 256, most_bytes = std::size_t{1} << 24U;
    ValueIds spent;
    for (const auto& [id, known] : known_) {
      if (main_.value(id).producer != boundary && !is_read_after(id, place)) spent.push_back(id);
    }
    std::sort(spent.begin(), spent.end(),
              [&](ValueId a, ValueId b) { return known_.at(a).last_asked > known_.at(b).last_asked; });
    for (std::size_t k = 0, bytes = 0; k < spent.size(); ++k) {
      bytes += known_.at(spent[k]).tensor.byte_size();
      if (k >= most || (k >= few && bytes > most_bytes)) known_.erase(spent[k]);
    }
  }

  /// A loop's state is like its first one. Floats are drawn anew, since that is often all zeros.
  Tensor handed_to_body(const Store& body, ValueId id) {
    std::optional<AnyNode> owner;
    Values captured;
    for_each_nested(main_, main_.node_ids(), [&](const AnyNode& node) {
      for (std::size_t k = 0; k < node.body_count(); ++k) {
        if (Access::data(node).bodies[k].store.get() == &body) owner = node, captured = node.captured_by(k);
      }
    });
    if (!owner) throw_unsupported("the subgraph is in no node");
    const auto place_in = [&](const ValueIds& ids) {
      return static_cast<std::size_t>(std::find(ids.begin(), ids.end(), id) - ids.begin());
    };
    if (const std::size_t place = place_in(body.captures()); place < captured.size())
      return of(Access::store(*owner), captured[place].id());
    const std::size_t place = place_in(body.inputs());
    const Type& type = body.value(id).type;
    if (owner->is<ops::Loop>() && place < 2) {
      const Ints shape(type.shape ? type.shape->size() : 0, 1);
      return Tensor::of(place == 0 ? i64 : boolean, shape, std::vector{place == 0 ? 0.0 : 1.0});
    }
    const Value given = owner->input(place);
    if (!given) throw_unsupported("the subgraph's input has no value");
    const Tensor first = of(Access::store(*owner), given.id());
    Ints shape = first.shape();
    if (type.shape && type.shape->size() + 1 == shape.size())
      shape = static_sizes(*type.shape).value_or(Ints(shape.begin() + 1, shape.end()));
    return is_float(first.dtype()) || shape != first.shape() ? generate_tensor(first.dtype(), shape, place) : first;
  }

  const Store& main_;
  std::map<ValueId, Known> known_;
  std::size_t requests_ = 0;
};

}  // namespace opmap::detail::checking
