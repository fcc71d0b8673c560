#pragma once

#include <set>

#include "opmap/rewrite/language.hpp"
#include "opmap/rules/decompose/tensor_steps.hpp"

namespace opmap::rules {

/// The n-grams of a TfIdfVectorizer's pool that have this length.
inline std::vector<Ints> pooled_grams(const ops::TfIdfVectorizer& op, const Ints& pool, std::size_t length) {
  const std::int64_t first = op.ngram_counts[length - 1];
  const std::int64_t end = length < op.ngram_counts.size() ? op.ngram_counts[length] : std::ssize(pool);
  const auto step = static_cast<std::int64_t>(length);
  if (first < 0 || end < first || end > std::ssize(pool) || (end - first) % step != 0)
    throw_unsupported("ngram_counts does not fit the pool");
  std::vector<Ints> grams;
  for (std::int64_t at = first; at < end; at += step) grams.emplace_back(pool.begin() + at, pool.begin() + at + step);
  if (std::set<Ints>(grams.begin(), grams.end()).size() != grams.size()) throw_unsupported("an n-gram is listed twice");
  return grams;
}

/// How often each of some n-grams of one length occurs along the last axis, with up to `most_skipped` between tokens.
inline TensorTerm count_grams(const TensorTerm& x, const std::vector<Ints>& grams, std::int64_t most_skipped) {
  const std::int64_t axis = x.rank() - 1;
  const std::int64_t length = std::ssize(grams[0]);
  TensorTerm total;
  for (std::int64_t step = 1; step <= (length == 1 ? 1 : most_skipped + 1); ++step) {
    TensorTerm matches;
    for (std::int64_t k = 0; k < length; ++k) {
      Ints wanted;
      for (const Ints& gram : grams) wanted.push_back(gram[static_cast<std::size_t>(k)]);
      const auto tokens = x.slice(axis, k * step, k + 1 == length ? axis_end : (k + 1 - length) * step);
      const auto same = equal(tokens.unsqueeze({axis + 1}), x.beside(Tensor::list(wanted)));
      matches = matches ? matches & same : same;
    }
    total = sum_of_any(total, matches.to(f32).sum({axis}));
  }
  return total;
}

/// tf_idf(x) = for each n-gram of the pool, the weighted number of places at which shifted slices of x equal its tokens
struct TfIdfByComparison {
  using emits = TensorOps;
  static Replacement apply(Builder<emits>& b, Node<ops::TfIdfVectorizer> node) {
    constexpr std::int64_t most_columns = 4096;  // It compares all pairs of a token and an n-gram at once.
    constexpr std::int64_t longest = 16;
    const Ints& columns = node->ngram_indexes;
    const std::set<std::int64_t> distinct(columns.begin(), columns.end());
    if (!is_integer(node.input(0).dtype()) || !node->pool_int64s) return refuse("it is for integers");
    if (node->mode != "TF" && node->mode != "IDF" && node->mode != "TFIDF") return refuse("its mode is unknown");
    if (columns.empty() || distinct.size() != columns.size() || *distinct.begin() < 0 ||
        *distinct.rbegin() >= most_columns)
      return refuse("each n-gram must have its own of ", most_columns, " columns");
    if (std::ssize(node->ngram_counts) > longest || node->max_skip_count < 0 || node->max_skip_count > longest)
      return refuse("its n-grams and skips may be up to ", longest, " long");
    const Floats weights = node->mode != "TF" ? node->weights.value_or(Floats()) : Floats();
    if (!weights.empty() && columns != axis_range(0, std::ssize(weights)))
      return refuse("runtimes differ on weights unless ngram_indexes counts up through them");

    const auto x = b.term(node.input(0)).to(i64);
    const Ints pool = node->pool_int64s.value_or(Ints());
    TensorTerms counts;
    Ints sources(static_cast<std::size_t>(*distinct.rbegin() + 1));  // They index a zero and the counts.
    std::size_t listed = 0;
    std::int64_t counted = 0;
    for (std::int64_t length = 1; length <= std::ssize(node->ngram_counts); ++length) {
      const std::vector<Ints> grams = pooled_grams(*node, pool, static_cast<std::size_t>(length));
      listed += grams.size();
      if (listed > columns.size()) return refuse("ngram_indexes does not fit the pool");
      if (grams.empty() || length < node->min_gram_length || length > node->max_gram_length) continue;
      counts.push_back(count_grams(x, grams, node->max_skip_count));
      for (std::size_t k = listed - grams.size(); k < listed; ++k)
        sources[static_cast<std::size_t>(columns[k])] = ++counted;
    }
    if (counts.empty()) return refuse("it counts no n-gram");
    const std::int64_t axis = x.rank() - 1;
    auto y = concat(axis, counts).pad(axis, {1}, {0}).gather(axis, b.term(Tensor::list(sources)));
    if (node->mode == "IDF") y = min(y, 1);
    return weights.empty() ? y : y * b.term(Tensor::of(f32, {std::ssize(weights)}, weights));
  }
};

}  // namespace opmap::rules
