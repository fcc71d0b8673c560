#pragma once

#include <array>

#include "opmap/graph/detail/descriptor_of.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap::detail {

/// The kernel of the standard op `id` if it is one of `Op`, or null. Only these ops' kernels are linked.
template <class... Op>
KernelFn find_kernel_among(OpSet<Op...>, OpId id) {
  static constexpr auto table = [] {
    std::array<KernelFn, ops::count> by_id{};
    ((by_id[op_id<Op>] = &run_kernel<Op>), ...);
    return by_id;
  }();
  return id < table.size() ? table[id] : nullptr;
}

}  // namespace opmap::detail
