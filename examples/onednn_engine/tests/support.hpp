#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "opmap/testing/catch2.hpp"
#include "opmap/verify/compare.hpp"
#include "target.hpp"

namespace onednn {
using opmap::Graph, opmap::testing::graph;

inline void check_close(const std::vector<Tensor>& got, const std::vector<Tensor>& expected) {
  REQUIRE(got.size() == expected.size());
  for (std::size_t k = 0; k < got.size(); ++k) {
    const opmap::Difference difference = opmap::compare(got[k], expected[k]);
    INFO("output " << k << ": " << difference.where);
    CHECK(difference.relative <= opmap::default_tolerance(f32));
  }
}

/// Weights between -1 and 1, with no order to them.
inline Tensor weights(const Ints& shape) {
  return Tensor::make<float>(shape, [](std::span<float> elements) {
    for (std::size_t k = 0; k < elements.size(); ++k) elements[k] = std::sin(static_cast<float>((k * k) + 1));
  });
}

}  // namespace onednn
