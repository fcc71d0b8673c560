#pragma once

#include <memory>
#include <utility>

#include "opmap/precision/detail/half_pass.hpp"

namespace opmap {
namespace detail::precision {

inline Precision half_precision(DType narrow, HalfOptions options) {
  check_budget(options.max_error);
  const auto start = [narrow, shared = std::make_shared<const HalfOptions>(std::move(options))] {
    return std::make_shared<HalfPass>(narrow, shared);
  };
  return {{.name = narrow == f16 ? "f16" : "bf16", .floats = narrow, .start = start}};
}

}  // namespace detail::precision

OPMAP_COMPILED_ONCE Precision in_fp16(HalfOptions options) {
  return detail::precision::half_precision(f16, std::move(options));
}
OPMAP_COMPILED_ONCE Precision in_bf16(HalfOptions options) {
  return detail::precision::half_precision(bf16, std::move(options));
}

}  // namespace opmap
