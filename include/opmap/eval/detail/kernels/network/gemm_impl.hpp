#pragma once

#include <cstdint>

#include "opmap/eval/detail/kernels/network/product.hpp"

// GCC mistakes the deliberately undefined registers of the AVX-512 intrinsics for faults in Eigen.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#include <Eigen/Core>

namespace opmap::detail {

template <class T>
void add_eigen_product(const Product& product, const T* a, const T* b, T* c) {
  using RowMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using ColumnMajor = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  if (product.rows == 0 || product.depth == 0 || product.columns == 0) return;
  const Eigen::Map<const RowMajor> left(a, product.rows, product.depth);
  Eigen::Map<RowMajor, Eigen::Unaligned, Eigen::OuterStride<>> sum(c, product.rows, product.columns,
                                                                   Eigen::OuterStride<>(product.c_stride));
  if (product.b_transposed)
    sum.noalias() += left * Eigen::Map<const ColumnMajor>(b, product.depth, product.columns);
  else
    sum.noalias() += left * Eigen::Map<const RowMajor>(b, product.depth, product.columns);
}

OPMAP_COMPILED_ONCE void add_product(const Product& product, const float* a, const float* b, float* c) {
  add_eigen_product(product, a, b, c);
}

OPMAP_COMPILED_ONCE void add_product(const Product& product, const double* a, const double* b, double* c) {
  add_eigen_product(product, a, b, c);
}

OPMAP_COMPILED_ONCE void add_product(const Product& product, const std::int64_t* a, const std::int64_t* b,
                                     std::int64_t* c) {
  if (product.depth == 0 || product.columns == 0) return;
  const std::int64_t depth_step = product.b_transposed ? 1 : product.columns;
  const std::int64_t column_step = product.b_transposed ? product.depth : 1;
  for (std::int64_t row = 0; row < product.rows; ++row) {
    std::int64_t* sums = c + (row * product.c_stride);
    for (std::int64_t k = 0; k < product.depth; ++k) {
      const auto factor = static_cast<std::uint64_t>(a[(row * product.depth) + k]);
      for (std::int64_t column = 0; column < product.columns; ++column) {
        const auto term = factor * static_cast<std::uint64_t>(b[(k * depth_step) + (column * column_step)]);
        sums[column] = static_cast<std::int64_t>(static_cast<std::uint64_t>(sums[column]) + term);
      }
    }
  }
}

}  // namespace opmap::detail

#pragma GCC diagnostic pop
