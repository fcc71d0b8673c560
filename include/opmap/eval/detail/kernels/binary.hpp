#pragma once

// Arithmetic, comparisons and logic on broadcast inputs.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <limits>

#include "opmap/core/detail/overflow.hpp"
#include "opmap/core/lists.hpp"
#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/pointwise.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// Of a signed integer dtype.
inline std::int64_t lowest_of(DType dtype) {
  return std::numeric_limits<std::int64_t>::min() >> (64 - std::clamp<std::size_t>(bit_width(dtype), 1, 64));
}

template <class T>
T quotient(T a, T b, std::int64_t lowest) {
  if constexpr (std::is_integral_v<T>) {
    if (b == 0) throw_unsupported("integer division by zero");
  }
  if constexpr (std::is_same_v<T, std::int64_t>) {
    if (a == lowest && b == -1) throw_unsupported(a, " / -1 overflows");
  }
  return a / b;
}

template <class T>
T remainder_of(T a, T b, bool has_sign_of_divisor) {
  if constexpr (std::is_floating_point_v<T>) {
    const T rest = std::fmod(a, b);
    if (!has_sign_of_divisor) return rest;
    return std::copysign(rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest, b);
  } else {
    if (b == 0) throw_unsupported("integer division by zero");
    if constexpr (std::is_signed_v<T>) {
      const T rest = b == -1 ? 0 : a % b;
      return has_sign_of_divisor && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    }
    return a % b;
  }
}

/// Exact, and truncated for a negative exponent. Runtimes differ on what an overflow gives.
inline std::int64_t whole_power(std::int64_t base, std::int64_t exponent, std::int64_t lowest) {
  if (base == 1 || base == -1) return exponent % 2 == 0 ? 1 : base;
  if (base == 0 && exponent < 0) throw_unsupported("integer division by zero");
  if (base == 0 || exponent < 0) return exponent == 0 ? 1 : 0;
  std::int64_t power = 1;
  for (std::int64_t k = 0; k < exponent; ++k) {
    const std::optional<std::int64_t> next = exact_product(power, base);
    if (!next || *next < lowest || *next > -(lowest + 1))
      throw_unsupported(base, " to the power of ", exponent, " overflows");
    power = *next;
  }
  return power;
}

inline Tensor power(const KernelCall& call, const Tensor& x, const Tensor& y) {
  const auto real_power = [](auto base, auto exponent) { return std::pow(base, exponent); };
  if (is_integer(x.dtype())) {
    const auto is_whole = [](double value) { return std::trunc(value) == value && std::fabs(value) < 0x1p63; };
    if (!all_of(ElementsAs<double>(y), is_whole)) return combined<double>(call, x, y, real_power);
    return combined<std::int64_t>(call, x, y,
                                  [lowest = lowest_of(x.dtype())](std::int64_t base, std::int64_t exponent) {
                                    return whole_power(base, exponent, lowest);
                                  });
  }
  if (y.size() == 1 && y.rank() <= x.rank() && (y.at(0) == 2 || y.at(0) == 3)) {
    return visit_float_compute_type(x.dtype(), [&]<class T>(T) {
      return y.at(0) == 2 ? mapped<T>(x, [](T v) { return v * v; }) : mapped<T>(x, [](T v) { return v * v * v; });
    });
  }
  const bool fits_float = x.dtype() != f64 && is_float(y.dtype()) && y.dtype() != f64;
  return fits_float ? combined<float>(call, x, y, real_power) : combined<double>(call, x, y, real_power);
}

inline Tensor equal_strings(const KernelCall& call, const Tensor& a, const Tensor& b) {
  require_same_dtype(a, b);
  const Ints shape = broadcast_shape(a.shape(), b.shape());
  reserve_growth(call, DType::string, shape);
  const Result<bool> equal(shape);
  std::ranges::transform(expanded(a, shape).strings(), expanded(b, shape).strings(), equal.begin(), std::equal_to());
  return equal.as(boolean);
}

template <std::int64_t Width>
void select_rows(const bool* condition, const Cells& x, const Cells& y, const Canvas& out, Rows& row) {
  const Rows::PerArray step = row.step;
  for (const std::int64_t length = row.length; row; row.next()) {
    const bool* choices = condition + row.offset[0];
    const std::byte* if_true = x.at(row.offset[1]);
    const std::byte* if_false = y.at(row.offset[2]);
    std::byte* to = out.at(row.position);
    for (std::int64_t k = 0; k < length; ++k) {
      const std::byte* from = choices[k * step[0]] ? if_true + (k * step[1] * Width) : if_false + (k * step[2] * Width);
      std::memcpy(to + (k * Width), from, Width);
    }
  }
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::Add> {
  static void apply(const ops::Add& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::plus);
  }
};

template <>
struct Kernel<ops::Sub> {
  static void apply(const ops::Sub& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::minus);
  }
};

template <>
struct Kernel<ops::Mul> {
  static void apply(const ops::Mul& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::times);
  }
};

template <>
struct Kernel<ops::Div> {
  static void apply(const ops::Div& /*op*/, KernelCall& call) {
    const std::int64_t lowest = detail::kernels::lowest_of(call.input(0).dtype());
    detail::kernels::combine_inputs(call, [lowest](auto a, auto b) { return detail::kernels::quotient(a, b, lowest); });
  }
};

template <>
struct Kernel<ops::Mod> {
  static void apply(const ops::Mod& op, KernelCall& call) {
    detail::kernels::combine_inputs(call,
                                    [op](auto a, auto b) { return detail::kernels::remainder_of(a, b, op.fmod == 0); });
  }
};

template <>
struct Kernel<ops::Pow> {
  static void apply(const ops::Pow& /*op*/, KernelCall& call) {
    const Tensor& x = call.input(0);
    call.set_output(0, detail::kernels::converted_in_range(detail::kernels::power(call, x, call.input(1)), x.dtype()));
  }
};

template <>
struct Kernel<ops::Sum> {
  static void apply(const ops::Sum& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::plus);
  }
};

template <>
struct Kernel<ops::Max> {
  static void apply(const ops::Max& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::larger);
  }
};

template <>
struct Kernel<ops::Min> {
  static void apply(const ops::Min& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, detail::kernels::smaller);
  }
};

template <>
struct Kernel<ops::Mean> {
  static void apply(const ops::Mean& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor sum = folded_inputs(call, plus);
    set_like_input(call, visit_float_compute_type(sum.dtype(), [&]<class T>(T) {
                     return mapped<T>(sum, [count = static_cast<T>(call.input_count())](T x) { return x / count; });
                   }));
  }
};

template <>
struct Kernel<ops::Equal> {
  static void apply(const ops::Equal& /*op*/, KernelCall& call) {
    if (call.input(0).dtype() != DType::string) return detail::kernels::combine_inputs(call, std::equal_to());
    call.set_output(0, detail::kernels::equal_strings(call, call.input(0), call.input(1)));
  }
};

template <>
struct Kernel<ops::Less> {
  static void apply(const ops::Less& /*op*/, KernelCall& call) { detail::kernels::combine_inputs(call, std::less()); }
};

template <>
struct Kernel<ops::LessOrEqual> {
  static void apply(const ops::LessOrEqual& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, std::less_equal());
  }
};

template <>
struct Kernel<ops::Greater> {
  static void apply(const ops::Greater& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, std::greater());
  }
};

template <>
struct Kernel<ops::GreaterOrEqual> {
  static void apply(const ops::GreaterOrEqual& /*op*/, KernelCall& call) {
    detail::kernels::combine_inputs(call, std::greater_equal());
  }
};

template <>
struct Kernel<ops::And> {
  static void apply(const ops::And& /*op*/, KernelCall& call) { detail::kernels::combine_bits(call, std::bit_and()); }
};

template <>
struct Kernel<ops::Or> {
  static void apply(const ops::Or& /*op*/, KernelCall& call) { detail::kernels::combine_bits(call, std::bit_or()); }
};

template <>
struct Kernel<ops::Xor> {
  static void apply(const ops::Xor& /*op*/, KernelCall& call) { detail::kernels::combine_bits(call, std::bit_xor()); }
};

template <>
struct Kernel<ops::BitwiseAnd> {
  static void apply(const ops::BitwiseAnd& /*op*/, KernelCall& call) {
    detail::kernels::combine_bits(call, std::bit_and());
  }
};

template <>
struct Kernel<ops::BitwiseOr> {
  static void apply(const ops::BitwiseOr& /*op*/, KernelCall& call) {
    detail::kernels::combine_bits(call, std::bit_or());
  }
};

template <>
struct Kernel<ops::BitwiseXor> {
  static void apply(const ops::BitwiseXor& /*op*/, KernelCall& call) {
    detail::kernels::combine_bits(call, std::bit_xor());
  }
};

template <>
struct Kernel<ops::BitShift> {
  static void apply(const ops::BitShift& op, KernelCall& call) {
    const bool left = op.direction == "LEFT";
    if (!left && op.direction != "RIGHT") throw_invalid("the direction ", detail::quote(op.direction), " is unknown");
    const std::size_t width = bit_width(call.input(0).dtype());
    const bool is_signed = is_signed_integer(call.input(0).dtype());
    // As u64, a negative number has its sign extended, and a negative amount is beyond the width.
    detail::kernels::combine_bits(call, [=](std::uint64_t x, std::uint64_t by) {
      const std::uint64_t fill = !left && is_signed && (x >> 63U) != 0 ? ~std::uint64_t{0} : 0;
      if (by >= width) return fill;
      return left ? x << by : ((x ^ fill) >> by) ^ fill;
    });
  }
};

template <>
struct Kernel<ops::Where> {
  static void apply(const ops::Where& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& condition = call.input(0);
    const Tensor& x = call.input(1);
    const Tensor& y = call.input(2);
    require_same_dtype(x, y);
    const Ints shape = broadcast_shape(condition.shape(), broadcast_shape(x.shape(), y.shape()));
    reserve_growth(call, x.dtype(), shape);
    const Canvas out(x.dtype(), shape);
    Rows rows(shape, broadcast_strides(condition.shape(), shape), broadcast_strides(x.shape(), shape),
              broadcast_strides(y.shape(), shape));
    visit_cell_width(x.dtype(), [&](auto width) {
      select_rows<decltype(width)::value>(ElementsAs<bool>(condition).data(), Cells(x), Cells(y), out, rows);
    });
    call.set_output(0, out.finish());
  }
};

}  // namespace opmap
