#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opmap/eval/detail/kernels/support/cells.hpp"
#include "opmap/eval/detail/kernels/support/results.hpp"
#include "opmap/ops/detail/op_structs.hpp"

namespace opmap {
namespace detail::kernels {

/// Strings as they are, and integers in decimal.
inline Strings tokens_of(const Tensor& x) {
  if (x.dtype() == DType::string) return {x.strings().begin(), x.strings().end()};
  Strings tokens;
  for (const std::int64_t token : ElementsAs<std::int64_t>(x)) tokens.push_back(cat(token));
  return tokens;
}

/// The column that counts each n-gram of the pool.
inline std::map<Strings, std::int64_t> ngram_columns(const ops::TfIdfVectorizer& op) {
  const Strings pool = op.pool_strings ? *op.pool_strings : tokens_of(Tensor::list(op.pool_int64s.value_or(Ints())));
  std::map<Strings, std::int64_t> columns;
  auto column = op.ngram_indexes.begin();
  for (std::size_t k = 0; k < op.ngram_counts.size(); ++k) {
    const auto length = static_cast<std::int64_t>(k) + 1;
    const std::int64_t first = op.ngram_counts[k];
    const std::int64_t end = k + 1 < op.ngram_counts.size() ? op.ngram_counts[k + 1] : std::ssize(pool);
    if (first < 0 || end < first || end > std::ssize(pool) || (end - first) % length != 0) {
      throw_invalid("ngram_counts does not fit the pool");
    }
    for (auto gram = pool.begin() + first; gram != pool.begin() + end; gram += length) {
      if (column == op.ngram_indexes.end() || *column < 0) throw_invalid("ngram_indexes does not fit the pool");
      columns.emplace(Strings(gram, gram + length), *column++);
    }
  }
  return columns;
}

inline void count_ngrams(const ops::TfIdfVectorizer& op, const std::map<Strings, std::int64_t>& columns,
                         std::span<const std::string> tokens, float* counts) {
  const std::int64_t longest = std::min(op.max_gram_length, std::ssize(op.ngram_counts));
  for (std::size_t step = 1; step <= tokens.size() && std::cmp_less_equal(step - 1, op.max_skip_count); ++step) {
    // Skipping makes no new 1-grams.
    const std::int64_t shortest = std::max<std::int64_t>(op.min_gram_length, step == 1 ? 1 : 2);
    for (std::size_t first = 0; first < tokens.size(); ++first) {
      Strings gram;
      for (std::size_t at = first; at < tokens.size() && std::ssize(gram) < longest; at += step) {
        gram.push_back(tokens[at]);
        const auto found = std::ssize(gram) >= shortest ? columns.find(gram) : columns.end();
        if (found != columns.end()) ++counts[found->second];
      }
    }
  }
}

/// An empty delimiter stands for any run of spaces. A negative `most` sets no limit on the cuts.
inline Strings split_text(std::string_view text, std::string_view delimiter, std::int64_t most) {
  Strings parts;
  while (true) {
    if (delimiter.empty()) {
      text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
      if (text.empty()) return parts;
    }
    const std::size_t cut = std::ssize(parts) == most ? text.npos : text.find(delimiter.empty() ? " " : delimiter);
    parts.emplace_back(text.substr(0, cut));
    if (cut == text.npos) return parts;
    text.remove_prefix(cut + delimiter.size());
  }
}

}  // namespace detail::kernels

template <>
struct Kernel<ops::TfIdfVectorizer> {
  static void apply(const ops::TfIdfVectorizer& op, KernelCall& call) {
    using namespace detail::kernels;
    if (op.mode != "TF" && op.mode != "IDF" && op.mode != "TFIDF")
      throw_invalid("the mode ", detail::quote(op.mode), " is unknown");
    const Tensor& x = call.input(0);
    if (x.rank() != 1 && x.rank() != 2) throw_invalid("it needs one or two axes, not ", x.shape());
    if (op.ngram_indexes.empty()) throw_invalid("ngram_indexes is empty");
    const std::int64_t width = checked_sum(std::ranges::max(op.ngram_indexes), 1);
    if (op.weights && op.mode != "TF" && (op.ngram_indexes != count_up(op.weights->size()))) {
      throw_unsupported("runtimes differ on weights unless ngram_indexes counts up through them");
    }
    Ints shape = x.shape();
    shape.back() = width;
    call.reserve(f32, shape);
    const Result<float> out(shape);
    std::ranges::fill(out, 0.0F);
    const std::map<Strings, std::int64_t> columns = ngram_columns(op);
    const Strings tokens = tokens_of(x);
    const auto length = static_cast<std::size_t>(x.shape().back());
    const std::int64_t skips = std::clamp<std::int64_t>(op.max_skip_count, 0, x.shape().back());
    call.spend(tokens.size(), skips + 1, op.ngram_counts.size(), steps_to_sort);
    for (std::size_t first = 0; first < tokens.size(); first += length) {
      count_ngrams(op, columns, std::span(tokens).subspan(first, length),
                   out.data() + (static_cast<std::int64_t>(first / length) * width));
    }
    for (std::size_t k = 0; op.mode != "TF" && k < out.size(); ++k) {
      const float weight = op.weights ? (*op.weights)[k % op.weights->size()] : 1;
      out[k] = weight * (op.mode == "IDF" ? std::min(out[k], 1.0F) : out[k]);
    }
    call.set_output(0, out.as(f32));
  }
};

template <>
struct Kernel<ops::StringConcat> {
  static void apply(const ops::StringConcat& /*op*/, KernelCall& call) {
    using namespace detail::kernels;
    const Ints shape = broadcast_shape(call.input(0).shape(), call.input(1).shape());
    reserve_growth(call, DType::string, shape);
    const Tensor left = expanded(call.input(0), shape);
    const Tensor right = expanded(call.input(1), shape);
    Strings strings(left.size());
    std::ranges::transform(left.strings(), right.strings(), strings.begin(), std::plus());
    call.set_output(0, Tensor::of_strings(shape, std::move(strings)));
  }
};

template <>
struct Kernel<ops::StringSplit> {
  static void apply(const ops::StringSplit& op, KernelCall& call) {
    using namespace detail::kernels;
    const Tensor& x = call.input(0);
    std::vector<Strings> rows;
    Ints counts;
    for (const std::string& text : x.strings()) {
      rows.push_back(split_text(text, op.delimiter.value_or(""), op.maxsplit.value_or(-1)));
      counts.push_back(std::ssize(rows.back()));
    }
    Ints shape = x.shape();
    shape.push_back(counts.empty() ? 0 : std::ranges::max(counts));
    reserve_growth(call, DType::string, shape);
    Strings parts;
    for (Strings& row : rows) {
      row.resize(static_cast<std::size_t>(shape.back()));
      parts.insert(parts.end(), row.begin(), row.end());
    }
    call.set_output(0, Tensor::of_strings(shape, std::move(parts)));
    call.set_output(1, Tensor::list(counts).reshaped(x.shape()));
  }
};

}  // namespace opmap
