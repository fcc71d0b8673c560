#pragma once

// The bytes of a .tflite file. Fields are added by their numbers in LiteRT's schema, so no generated header ties users
// to one version of FlatBuffers. The weights follow the tables, straight from where they are.

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <flatbuffers/flatbuffers.h>

#include "opmap/core/output_file.hpp"
#include "opmap/core/tensor.hpp"
#include "opmap/rules/simplify/duplicates.hpp"

namespace opmap::litert {

/// Or a vector or a string. `Table()` is an absent one.
using Table = flatbuffers::Offset<void>;

class Container {
 public:
  Container() { tables_.ForceDefaults(true); }

  /// A table, to which `fill` adds fields.
  Table table_from(const auto& fill) {
    const auto start = tables_.StartTable();
    fill();
    return tables_.EndTable(start);
  }

  /// A table with these as its fields 0, 1, ...
  template <class... Fields>
  Table table(Fields... fields) {
    return table_from([&] {
      [[maybe_unused]] int number = 0;
      (add_field(number++, fields), ...);
    });
  }

  template <class T>
  void add_field(int number, T value) {
    const auto field = flatbuffers::FieldIndexToOffset(static_cast<flatbuffers::voffset_t>(number));
    if constexpr (std::is_enum_v<T>)
      add_field(number, static_cast<std::underlying_type_t<T>>(value));
    else if constexpr (std::is_same_v<T, bool>)
      add_field(number, static_cast<std::uint8_t>(value));
    else if constexpr (std::is_arithmetic_v<T>)
      tables_.AddElement(field, value, T());
    else
      tables_.AddOffset(field, value);
  }

  template <class T>
  Table list(const std::vector<T>& elements) {
    return tables_.CreateVector(elements).Union();
  }

  Table text(const std::string& characters) { return tables_.CreateString(characters).Union(); }

  /// Buffer 0 is that of all tensors without data. Equal weights share one, also across subgraphs.
  std::uint32_t buffer_of(const Tensor& weight) {
    if (weight.byte_size() == 0) return 0;
    const auto has_it = [&](std::uint32_t& buffer) {
      if (buffer != 0) return weight.has_bytes_of(weights_[buffer - 1]);
      weights_.push_back(weight);
      buffer = static_cast<std::uint32_t>(weights_.size());
      return true;
    };
    // All of a weight is read only if its ends are another's.
    if (std::uint32_t& first = buffers_by_ends_[{weight.byte_size(), weight.ends()}]; has_it(first)) return first;
    for (std::size_t hash = rules::hash_tensor(weight);; ++hash) {
      if (std::uint32_t& alike = buffers_by_hash_[hash]; has_it(alike)) return alike;
    }
  }

  /// Call this once, after all subgraphs. A FlatBuffer ends before 2 GiB, so if the file would pass
  /// `most_inline_bytes`, a buffer only tells where its bytes lie.
  Table buffers(std::uint64_t most_inline_bytes) {
    std::uint64_t size = tables_.GetSize();
    for (const Tensor& weight : weights_) size += weight.byte_size() + (4 * alignment);
    is_inline_ = size <= most_inline_bytes;
    std::vector<Table> all{table()};
    for (const Tensor& weight : weights_) {
      all.push_back(table_from([&] {
        if (is_inline_) {
          add_field(0, std::uint32_t{0});
        } else {
          add_field(2, std::uint64_t{weight.byte_size()});
          add_field(1, std::uint64_t{0});
        }
        links_.push_back(tables_.GetSize());
      }));
    }
    return list(all);
  }

  void write(Table model, OutputFile& out) {
    tables_.Finish(model, "TFL3");
    std::vector<std::uint64_t> starts;
    std::uint64_t end = tables_.GetSize();
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      starts.push_back((end + sizeof(std::uint32_t) + alignment - 1) / alignment * alignment);
      end = starts[k] + weights_[k].byte_size();
      const std::uint64_t link = tables_.GetSize() - links_[k];
      if (is_inline_)
        flatbuffers::WriteScalar(tables_.GetBufferPointer() + link,
                                 static_cast<std::uint32_t>(starts[k] - sizeof(std::uint32_t) - link));
      else
        flatbuffers::WriteScalar(tables_.GetBufferPointer() + link, starts[k]);
    }
    out.reserve(end);
    out.write({reinterpret_cast<const char*>(tables_.GetBufferPointer()), tables_.GetSize()});
    end = tables_.GetSize();
    for (std::size_t k = 0; k < weights_.size(); ++k) {
      const auto length = flatbuffers::EndianScalar(static_cast<std::uint32_t>(weights_[k].byte_size()));
      out.write(std::string(starts[k] - end - sizeof length, '\0'));
      out.write({reinterpret_cast<const char*>(&length), sizeof length});
      weights_[k].for_each_piece([&](std::span<const std::byte> piece) {
        out.write({reinterpret_cast<const char*>(piece.data()), piece.size()});
      });
      end = starts[k] + weights_[k].byte_size();
    }
  }

 private:
  static constexpr std::uint64_t alignment = 16;

  flatbuffers::FlatBufferBuilder tables_;
  std::vector<Tensor> weights_;
  std::map<std::pair<std::size_t, Tensor::Ends>, std::uint32_t> buffers_by_ends_;
  std::map<std::size_t, std::uint32_t> buffers_by_hash_;
  std::vector<std::uint32_t> links_;  ///< Where each weight's link lies, counted from the end of the tables.
  bool is_inline_ = true;
};

}  // namespace opmap::litert
