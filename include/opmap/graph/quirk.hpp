#pragma once

#include <array>
#include <cstdint>

#include "opmap/core/enum_set.hpp"

namespace opmap {

/// A way in which a runtime departs from ONNX, and which rules work around only for a target that states it.
enum class Quirk : std::uint8_t {
  attention_needs_elements,   ///< Attention rejects an empty batch, and no queries or keys.
  attention_hides_lowest,     ///< Attention takes the lowest float in a mask for minus infinity.
  norms_need_small_mean,      ///< Fused normalizations lose their digits to a large mean.
  group_norm_needs_elements,  ///< GroupNormalization rejects an empty tensor.
  top_k_needs_rows,           ///< TopK fails where another axis is empty.
  matmul_needs_batch,         ///< MatMul does not broadcast a batch of 1 against one of 0.
  overwrites_statistics,      ///< BatchNormalization in training mode updates its mean and variance in place.
  shifts_int8_weights,        ///< Two nodes cannot share an int8 weight or its zero point.
  resizes_only_images,        ///< Resize interpolates only images, with their channels first or last.
  lacks_rare_dtypes,          ///< Some ops lack dtypes that ONNX allows, beyond what the target's limits say.
};

using Quirks = EnumSet<Quirk>;

/// As profiles spell them.
inline constexpr std::array quirk_names{"attention_needs_elements",  "attention_hides_lowest", "norms_need_small_mean",
                                        "group_norm_needs_elements", "top_k_needs_rows",       "matmul_needs_batch",
                                        "overwrites_statistics",     "shifts_int8_weights",    "resizes_only_images",
                                        "lacks_rare_dtypes"};

/// For a runtime of which nothing is known.
inline constexpr Quirks all_quirks = [] {
  Quirks all;
  for (std::size_t k = 0; k < quirk_names.size(); ++k) all.insert(static_cast<Quirk>(k));
  return all;
}();

}  // namespace opmap
