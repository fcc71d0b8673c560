#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "opmap/core/blocks.hpp"
#include "opmap/core/detail/tensor_storage.hpp"
#include "opmap/core/element.hpp"
#include "opmap/core/function_ref.hpp"

namespace opmap {

using Ints = std::vector<std::int64_t>;
using Floats = std::vector<float>;
using Strings = std::vector<std::string>;

/// Throws on a negative size, and on a product whose size in bits might overflow.
inline std::size_t element_count(std::span<const std::int64_t> shape) {
  constexpr std::int64_t most = std::int64_t{1} << 55;
  std::int64_t product = 1;
  bool empty = false;
  for (const std::int64_t size : shape) {
    if (size < 0) throw_invalid("the shape ", shape, " has a negative size");
    if (size > most / product) throw_invalid("the shape ", shape, " is too large");
    empty = empty || size == 0;
    if (size != 0) product *= size;
  }
  return empty ? 0 : static_cast<std::size_t>(product);
}

inline std::size_t byte_count(DType dtype, std::size_t elements) { return (elements * bit_width(dtype) + 7) / 8; }

namespace detail {

/// The `width` bits, up to 9, from bit `first` on. Bits count from the lowest of the first byte.
inline unsigned read_bits(const std::byte* bytes, std::size_t first, std::size_t width) {
  unsigned window = std::to_integer<unsigned>(bytes[first / 8]);
  if ((first % 8) + width > 8) window |= std::to_integer<unsigned>(bytes[(first / 8) + 1]) << 8U;
  return (window >> (first % 8)) & ((1U << width) - 1);
}

/// Packs the lowest `width` bits of each code into `bytes`, with zeros after the last.
inline void pack_codes(std::span<const std::byte> codes, std::size_t width, std::span<std::byte> bytes) {
  const std::size_t pairs = width == 4 ? codes.size() / 2 : 0;
  transform_elements<std::uint16_t>(codes.data(), bytes.data(), pairs, [](unsigned pair, std::size_t) {
    return static_cast<std::uint8_t>((pair & 0x0FU) | ((pair >> 4U) & 0xF0U));
  });
  for (std::byte& byte : bytes.subspan(pairs)) byte = std::byte{0};
  for (std::size_t k = 2 * pairs; k < codes.size(); ++k) {
    const std::size_t first = k * width;
    const unsigned window = (std::to_integer<unsigned>(codes[k]) & ((1U << width) - 1)) << (first % 8);
    bytes[first / 8] |= static_cast<std::byte>(window & 0xFFU);
    if (window > 0xFFU) bytes[(first / 8) + 1] |= static_cast<std::byte>(window >> 8U);
  }
}

/// Gives each code of `width` bits a byte of its own.
inline void unpack_codes(const std::byte* bytes, std::size_t width, std::span<std::byte> codes) {
  const std::size_t pairs = width == 4 ? codes.size() / 2 : 0;
  transform_elements<std::uint8_t>(bytes, codes.data(), pairs, [](unsigned pair, std::size_t) {
    return static_cast<std::uint16_t>((pair & 0x0FU) | ((pair & 0xF0U) << 4U));
  });
  for (std::size_t k = 2 * pairs; k < codes.size(); ++k)
    codes[k] = static_cast<std::byte>(read_bits(bytes, k * width, width));
}

struct TensorAccess;

}  // namespace detail

/// An immutable row-major array. Copies share the elements. A default Tensor is absent, and false.
///
/// A large constant that was computed from others is only a recipe. `bytes`, `elements` and `at` run that once, and
/// keep the result for as long as any copy lives. Call them on `transient()` to read a weight without keeping it.
class Tensor {
 public:
  using Ends = detail::TensorStorage::Ends;

  Tensor() = default;

  // Inlined wherever a tensor is handled, these would be a large part of the code, and of the time to compile it.
  [[gnu::noinline]] Tensor(const Tensor&) = default;
  [[gnu::noinline]] Tensor& operator=(const Tensor&) = default;
  Tensor(Tensor&& other) noexcept
      : dtype_(other.dtype_),
        shape_(std::move(other.shape_)),
        size_(std::exchange(other.size_, 0)),
        storage_(std::move(other.storage_)) {}
  [[gnu::noinline]] Tensor& operator=(Tensor&& other) noexcept {
    Tensor taken(std::move(other));
    dtype_ = taken.dtype_;
    shape_.swap(taken.shape_);
    size_ = taken.size_;
    storage_.swap(taken.storage_);
    return *this;
  }
  [[gnu::noinline]] ~Tensor() = default;

  /// Views little-endian `bytes`, of any alignment, that `owner` keeps alive. Low-bit elements are packed.
  Tensor(DType dtype, Ints shape, std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
      : Tensor(dtype, std::move(shape)) {
    if (bit_width(dtype) == 0) throw_invalid("a tensor of ", dtype, " cannot be made from bytes");
    if (const std::size_t needed = byte_count(dtype, size_); bytes.size() != needed) {
      throw_invalid(dtype, shape_, " needs ", needed, " bytes, but has ", bytes.size());
    }
    storage_ = std::make_shared<Storage>(bytes, std::move(owner));
  }

  /// Calls `fill(std::span<std::byte>)`, which must write every byte.
  template <class Fill>
  static Tensor make_bytes(DType dtype, Ints shape, const Fill& fill) {
    Tensor tensor = unwritten(dtype, std::move(shape));
    fill(tensor.writable<std::byte>());
    return tensor;
  }

  /// Calls `fill(std::span<T>)`, which must write every element.
  template <class T, class Fill>
  static Tensor make(Ints shape, const Fill& fill) {
    Tensor tensor = unwritten(dtype_of<T>, std::move(shape));
    fill(tensor.writable<T>());
    return tensor;
  }

  /// `elements`, converted to `dtype` as Cast would. Braces make doubles: pass `Ints` for integers past 2^53.
  template <class T = double>
  [[gnu::noinline]] static Tensor of(DType dtype, const Ints& shape, const std::vector<T>& elements) {
    if (element_count(shape) != elements.size()) {
      throw_invalid(elements.size(), " elements do not fill the shape ", shape);
    }
    detail::require_computable(dtype);
    Tensor tensor = unwritten(dtype, shape);
    void* bytes = tensor.writable<std::byte>().data();
    detail::visit_element_type(dtype, [&]<class To>(To) {
      for (std::size_t k = 0; k < elements.size(); ++k)
        static_cast<To*>(bytes)[k] = detail::convert_element<To, T>(elements[k]);
    });
    return tensor;
  }

  [[gnu::noinline]] static Tensor scalar(DType dtype, double value) { return of<double>(dtype, {}, {value}); }

  /// A 1-D i64 tensor, as axes and shapes are.
  [[gnu::noinline]] static Tensor list(const Ints& values) {
    return of(i64, {static_cast<std::int64_t>(values.size())}, values);
  }

  static Tensor of_strings(Ints shape, Strings strings) {
    Tensor tensor(DType::string, std::move(shape));
    if (strings.size() != tensor.size_) {
      throw_invalid(strings.size(), " strings do not fill the shape ", tensor.shape_);
    }
    tensor.storage_ = std::make_shared<Storage>(std::move(strings));
    return tensor;
  }

  explicit operator bool() const { return storage_ != nullptr; }
  [[nodiscard]] DType dtype() const { return dtype_; }
  [[nodiscard]] const Ints& shape() const { return shape_; }
  [[nodiscard]] std::size_t rank() const { return shape_.size(); }
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t byte_size() const { return storage_ ? storage_->size() : 0; }

  /// The same elements. What is computed or aligned for the result is freed with it, which ends its spans.
  [[nodiscard, gnu::noinline]] Tensor transient() const {
    Tensor result = *this;
    result.storage_ = Storage::transient(storage_, std::clamp<std::size_t>(bit_width(dtype_) / 8, 1, 8));
    return result;
  }

  /// Perhaps misaligned. Those of a file are not copied.
  [[nodiscard]] std::span<const std::byte> bytes() const { return storage_ ? storage_->bytes() : Bytes(); }
  [[nodiscard]] std::span<const std::string> strings() const {
    return storage_ ? storage_->strings : std::span<const std::string>();
  }

  /// The elements, which must be of type T. Misaligned bytes are copied once.
  template <class T>
  [[nodiscard]] std::span<const T> elements() const {
    if (dtype_ != dtype_of<T>) throw_invalid("a tensor of ", dtype_, " was read as ", dtype_of<T>);
    return {reinterpret_cast<const T*>(storage_ ? storage_->aligned(alignof(T)) : nullptr), size_};
  }

  /// One element, converted to T.
  template <class T = double>
  [[nodiscard, gnu::noinline]] T at(std::size_t index) const {
    if (index >= size_) throw_invalid("element ", index, " is outside ", dtype_, shape_);
    return detail::visit_element_type(dtype_, [&]<class From>(From) { return load<T, From>(bytes().data(), index); });
  }

  /// All elements, converted to T.
  template <class T = double>
  [[nodiscard, gnu::noinline]] std::vector<T> to_vector() const {
    std::vector<T> values(size_);
    const Storage::Pointer own = Storage::transient(storage_, 1);
    const std::byte* all = own ? own->bytes().data() : nullptr;
    detail::visit_element_type(dtype_, [&]<class From>(From) {
      for (std::size_t k = 0; k < size_; ++k) values[k] = load<T, From>(all, k);
    });
    return values;
  }

  /// Whether every element passes. It stops at the first that does not.
  [[nodiscard, gnu::noinline]] bool all_elements(FunctionRef<bool(double)> passes) const {
    return detail::visit_element_type(dtype_, [&]<class From>(From) {
      return all_pieces([&](Bytes piece) {
        for (std::size_t k = 0; k < piece.size() / sizeof(From); ++k) {
          if (!passes(load<double, From>(piece.data(), k))) return false;
        }
        return true;
      });
    });
  }

  /// `count` positions along the first axis, from `first` on, shared. They must start and end on whole bytes.
  [[nodiscard, gnu::noinline]] Tensor rows(std::int64_t first, std::int64_t count) const {
    if (shape_.empty() || first < 0 || count < 0 || count > shape_[0] - first)
      throw_invalid(dtype_, shape_, " has no ", count, " rows from ", first, " on");
    if (count == shape_[0]) return *this;
    const std::size_t row_bits = element_count(std::span(shape_).subspan(1)) * bit_width(dtype_);
    const std::size_t skipped = static_cast<std::size_t>(first) * row_bits;
    const std::size_t taken = static_cast<std::size_t>(count) * row_bits;
    if (bit_width(dtype_) == 0 || skipped % 8 != 0 || taken % 8 != 0)
      throw_invalid("these rows of ", dtype_, shape_, " are no whole bytes");
    Ints shape = shape_;
    shape[0] = count;
    Tensor result(dtype_, std::move(shape));
    result.storage_ = Storage::stretch(storage_, skipped / 8, taken / 8);
    return result;
  }

  /// The same elements, shared, in another shape.
  [[nodiscard, gnu::noinline]] Tensor reshaped(Ints shape) const {
    if (element_count(shape) != size_) throw_invalid("cannot reshape ", shape_, " to ", shape);
    Tensor result = *this;
    result.shape_ = std::move(shape);
    return result;
  }

  /// Bit for bit: 0 differs from -0, and a NaN equals itself.
  friend bool operator==(const Tensor& a, const Tensor& b) {
    if (a.dtype_ != b.dtype_ || a.shape_ != b.shape_ || !a != !b) return false;
    if (a.storage_ == b.storage_) return true;
    return a.storage_->strings == b.storage_->strings && a.has_bytes_of(b);
  }

  /// Whatever the dtypes and shapes. Neither may be absent.
  [[nodiscard]] bool has_bytes_of(const Tensor& other) const {
    return Storage::have_same_bytes(storage_, other.storage_);
  }

  /// Its first and its last bytes, up to 64 of each, and then zeros. They tell most weights apart at little cost.
  [[nodiscard]] Ends ends() const { return storage_->ends(); }

  /// Its elements take no memory until someone asks for all of them at once.
  static Tensor deferred(DType dtype, Ints shape, std::shared_ptr<const Recipe> recipe) {
    Tensor tensor(dtype, std::move(shape));
    tensor.storage_ = std::make_shared<Storage>(byte_count(dtype, tensor.size_), std::move(recipe));
    return tensor;
  }

  /// Copies some of its bytes. Unlike `bytes`, this neither maps nor computes the others where it can avoid that.
  void read_bytes(std::size_t offset, std::span<std::byte> into) const { storage_->read(offset, into); }

  /// Visits all of its bytes in order, and keeps none that it must compute. A piece holds whole elements.
  void for_each_piece(FunctionRef<void(std::span<const std::byte>)> visit) const { storage_->for_each_piece(visit); }

  /// The same, until a piece fails.
  [[nodiscard]] bool all_pieces(FunctionRef<bool(std::span<const std::byte>)> passes) const {
    return storage_->all_pieces(passes);
  }

  [[nodiscard]] bool has_infinity() const {
    if (dtype_ == f32) return storage_->has_infinity();
    return is_float(dtype_) && !all_elements([](double x) { return !std::isinf(x); });
  }

 private:
  friend detail::TensorAccess;
  using Storage = detail::TensorStorage;
  using Bytes = Storage::Bytes;

  Tensor(DType dtype, Ints shape) : dtype_(dtype), shape_(std::move(shape)), size_(element_count(shape_)) {}

  [[gnu::noinline]] static Tensor unwritten(DType dtype, Ints shape) {
    const std::size_t count = byte_count(dtype, element_count(shape));
    std::shared_ptr<std::byte> buffer = detail::allocate_bytes(count);
    const Bytes bytes(buffer.get(), count);
    return {dtype, std::move(shape), bytes, std::move(buffer)};
  }

  template <class T>
  [[nodiscard]] std::span<T> writable() const {
    return {reinterpret_cast<T*>(const_cast<std::byte*>(bytes().data())), byte_size() / sizeof(T)};
  }

  template <class To, class From>
  static To load(const std::byte* all, std::size_t index) {
    // A file may hold any byte for true.
    std::conditional_t<std::is_same_v<From, bool>, std::uint8_t, From> stored{};
    std::memcpy(static_cast<void*>(&stored), all + (index * sizeof(From)), sizeof(From));
    return detail::convert_element<To>(detail::convert_element<From>(stored));
  }

  DType dtype_ = DType::unknown;
  Ints shape_;
  std::size_t size_ = 0;
  std::shared_ptr<const Storage> storage_;
};

struct detail::TensorAccess {
  /// The tensor must not be absent.
  static const TensorStorage& storage(const Tensor& tensor) { return *tensor.storage_; }

  /// The same elements, for one thread that reads them in order.
  static Tensor opened(Tensor tensor) {
    tensor.storage_ = TensorStorage::opened(tensor.storage_);
    return tensor;
  }
};

/// A scalar or a short list by its elements; anything else by its type.
inline std::string to_string(const Tensor& tensor) {
  if (!is_computable(tensor.dtype()) || tensor.rank() > 1 || tensor.size() > (is_float(tensor.dtype()) ? 1 : 8)) {
    return detail::cat(tensor.dtype(), tensor.shape());
  }
  Strings elements;
  for (std::size_t k = 0; k < tensor.size(); ++k) {
    if (tensor.dtype() == f64)
      elements.push_back(detail::cat(tensor.at<double>(k)));
    else if (is_float(tensor.dtype()))
      elements.push_back(detail::cat(tensor.at<float>(k)));
    else if (tensor.dtype() == u64)
      elements.push_back(detail::cat(tensor.at<std::uint64_t>(k)));
    else
      elements.push_back(detail::cat(tensor.at<std::int64_t>(k)));
  }
  return tensor.rank() == 0 ? elements[0] : detail::cat(elements);
}

}  // namespace opmap
