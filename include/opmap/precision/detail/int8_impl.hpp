#pragma once

#include "opmap/precision/detail/half_pass.hpp"
#include "opmap/precision/detail/int8_pass.hpp"
#include "opmap/precision/detail/weight_pass.hpp"

namespace opmap {
namespace detail::precision {

/// The error is that of both together, against the model in f32.
class Int8ThenHalf : public PrecisionPass {
 public:
  explicit Int8ThenHalf(const std::shared_ptr<const Int8Options>& options)
      : integers_(options), floats_(f16, half_options(*options)) {}

  void before_lowering(PassState& context) override { integers_.before_lowering(context); }
  void after_lowering(PassState& context) override { floats_.after_lowering(context); }

  void finish(PassState& context) override {
    integers_.finish(context);
    floats_.finish(context);
  }

  void measure(PassState& context) override { integers_.measure(context); }

 private:
  static std::shared_ptr<const HalfOptions> half_options(const Int8Options& all) {
    return std::make_shared<const HalfOptions>(HalfOptions{
        .calibration = all.calibration, .keeps_precision = all.keeps_precision, .sample_names = all.sample_names});
  }

  Int8Pass integers_;
  HalfPass floats_;
};

template <class Pass>
Precision int8_precision(std::string_view name, DType floats, Int8Options options) {
  if (!(options.percentile > 0 && options.percentile <= 100))
    throw_invalid("a percentile must be above 0 and at most 100, not ", options.percentile);
  check_budget(options.max_error);
  const auto start = [shared = std::make_shared<const Int8Options>(std::move(options))] {
    return std::make_shared<Pass>(shared);
  };
  return {{.name = name, .floats = floats, .has_integer_layers = true, .oldest_opset = 13, .start = start}};
}

inline Precision weight_precision(int bits, HalfOptions options) {
  check_budget(options.max_error);
  const auto start = [bits, shared = std::make_shared<const HalfOptions>(std::move(options))] {
    return std::make_shared<WeightPass>(bits, shared);
  };
  return {{.name = bits == 8 ? "w8" : "w4", .oldest_opset = bits == 8 ? 13 : 21, .start = start}};
}

}  // namespace detail::precision

OPMAP_COMPILED_ONCE Precision in_int8(Int8Options options) {
  return detail::precision::int8_precision<detail::precision::Int8Pass>("i8", f32, std::move(options));
}

OPMAP_COMPILED_ONCE Precision in_int8_and_fp16(Int8Options options) {
  return detail::precision::int8_precision<detail::precision::Int8ThenHalf>("int8+fp16", f16, std::move(options));
}

OPMAP_COMPILED_ONCE Precision in_w8(HalfOptions options) {
  return detail::precision::weight_precision(8, std::move(options));
}
OPMAP_COMPILED_ONCE Precision in_w4(HalfOptions options) {
  return detail::precision::weight_precision(4, std::move(options));
}

}  // namespace opmap
