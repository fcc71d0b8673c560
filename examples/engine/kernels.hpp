#pragma once

// The engine's own kernels: plain loops over floats.

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "target.hpp"

namespace acme {

struct Array {
  std::vector<std::size_t> shape;
  std::vector<float> data;
};

inline float leak(float x, float slope) { return x < 0 ? slope * x : x; }

inline void map(const Array& x, Array& y, auto function) {
  std::transform(x.data.begin(), x.data.end(), y.data.begin(), function);
}

inline void add(const Array& a, const Array& b, Array& y) {
  for (std::size_t k = 0; k < y.data.size(); ++k) y.data[k] = a.data[k] + b.data[k % b.data.size()];
}

inline void matmul(const Array& a, const Array& b, Array& y) {
  const std::size_t depth = b.shape[0], columns = b.shape[1];
  for (std::size_t k = 0; k < y.data.size(); ++k) {
    for (std::size_t d = 0; d < depth; ++d)
      y.data[k] += a.data[(k / columns * depth) + d] * b.data[(d * columns) + (k % columns)];
  }
}

inline void transpose(const Ints& perm, const Array& x, Array& y) {
  for (std::size_t k = 0; k < y.data.size(); ++k) {
    std::size_t from = 0;
    for (std::size_t axis = perm.size(), rest = k; axis-- > 0; rest /= y.shape[axis]) {
      from += rest % y.shape[axis] *
              std::reduce(x.shape.begin() + perm[axis] + 1, x.shape.end(), std::size_t{1}, std::multiplies());
    }
    y.data[k] = x.data[from];
  }
}

inline void conv2d(const Conv2d& op, const Array& x, const Array& w, const Array* bias, Array& y) {
  const std::size_t height = x.shape[1], width = x.shape[2], depth = x.shape[3], filters = y.shape[3];
  const auto start = [&](std::size_t axis, std::size_t at) {
    return (at * std::size_t(op.strides[axis])) - std::size_t(op.pads[axis]);
  };
  for (std::size_t k = 0; k < y.data.size(); ++k) {
    const std::size_t filter = k % filters, pixel = k / filters, image = pixel / y.shape[2] / y.shape[1];
    float sum = bias != nullptr ? bias->data[filter] : 0;
    for (std::size_t tap = 0, taps = w.shape[1] * w.shape[2]; tap < taps; ++tap) {
      const std::size_t row = start(0, pixel / y.shape[2] % y.shape[1]) + (tap / w.shape[2]);
      const std::size_t column = start(1, pixel % y.shape[2]) + (tap % w.shape[2]);
      if (row >= height || column >= width) continue;  // in the padding, on either side
      const float* channels = &x.data[((((image * height) + row) * width) + column) * depth];
      sum = std::inner_product(channels, channels + depth, &w.data[((filter * taps) + tap) * depth], sum);
    }
    y.data[k] = leak(sum, op.slope);
  }
}

inline void mean_pool(const Array& x, Array& y) {
  const std::size_t pixels = x.shape[1] * x.shape[2], depth = x.shape[3];
  for (std::size_t k = 0; k < x.data.size(); ++k)
    y.data[(k / (pixels * depth) * depth) + (k % depth)] += x.data[k] / float(pixels);
}

inline void best(const Array& x, Array& values, Array& indices) {
  const std::size_t length = x.shape.back(), count = values.shape.back();
  std::vector<std::size_t> order(length);
  for (std::size_t k = 0; k < values.data.size(); ++k) {
    const float* row = &x.data[k / count * length];
    if (k % count == 0) {
      std::iota(order.begin(), order.end(), 0);
      std::sort(order.begin(), order.end(),
                [&](std::size_t a, std::size_t b) { return row[a] > row[b] || (row[a] == row[b] && a < b); });
    }
    values.data[k] = row[order[k % count]];
    indices.data[k] = float(order[k % count]);
  }
}

}  // namespace acme
