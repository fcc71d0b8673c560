#pragma once

#include <cstdint>
#include <string_view>

namespace opmap {

/// What an op does with the elements of its inputs. Each kind includes those before it.
enum class Work : std::uint8_t {
  reshapes,  ///< Its result has the elements of its first input, in their order.
  permutes,  ///< It has each of them once.
  selects,   ///< It has only elements of its first input.
  merges,    ///< It has only elements of the inputs that share its type, and zeros.
  measures,  ///< It may also tell the sizes of its inputs.
  compares,  ///< It may also pick elements by their order, or tell how they compare.
  computes,
};

/// What passes know of an op, beyond its signature.
struct Traits {
  Work work = Work::computes;
  /// The attribute or input that names the axes along which it works. It treats all other axes of its first input
  /// alike, and its results keep them in place.
  std::string_view along{};
  /// It commutes with quantization: its one result has elements of its first input, the same after a rising function.
  bool keeps_quantization = false;

  friend constexpr bool operator==(const Traits&, const Traits&) = default;
};

}  // namespace opmap
