#pragma once

// What the fuzzers share. A finding is a sanitizer's report, a broken promise, or any exception but opmap::Error.

#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <random>
#include <string>
#include <string_view>

#include <unistd.h>

#include "opmap/core/caps.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* bytes, std::size_t size, std::size_t max_size);

namespace opmap::fuzz {

inline constexpr Caps small_caps{.max_nesting = 12,
                                 .max_inlined_nodes = 2000,
                                 .max_sparse_bytes = 1U << 16U,
                                 .max_folding_growth = 1U << 12U,
                                 .max_memory = 1U << 20U,
                                 .max_loop_trips = 1000};

inline std::string_view text_of(const std::uint8_t* bytes, std::size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

inline void promise(bool holds, std::string_view what) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", std::string(what).c_str());
  std::abort();
}

/// False if `action` throws an Error, which is the right answer to bad input.
template <class Action>
bool succeeds(const Action& action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

template <class Action>
void must_succeed(std::string_view what, const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    promise(false, detail::cat(what, ": ", error.what()));
  }
}

/// In the temporary folder, for what reads and writes only files.
class ScratchFile {
 public:
  explicit ScratchFile(std::string_view name)
      : path(std::filesystem::temp_directory_path() / detail::cat("opmap-fuzz-", ::getpid(), '-', name)) {}
  ScratchFile(std::string_view name, std::string_view bytes) : ScratchFile(name) {
    std::ofstream(path, std::ios::binary) << bytes;
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { ::unlink(path.c_str()); }

  const std::filesystem::path path;
};

/// The choices of a mutator.
class Dice {
 public:
  explicit Dice(unsigned seed) : engine_(seed) {}

  std::size_t below(std::size_t end) { return engine_() % end; }
  bool one_in(std::size_t count) { return below(count) == 0; }

  template <class List>
  auto& one_of(List& list) {
    return list[below(std::size(list))];
  }

  /// Small, or at the edge of a type.
  std::int64_t integer() {
    if (!one_in(3)) return static_cast<std::int64_t>(below(9)) - 2;
    const std::uint64_t power = std::uint64_t{1} << (one_in(2) ? below(64) : one_in(2) ? 63 : 31);
    return static_cast<std::int64_t>((one_in(4) ? 0 - power : power) - below(2));
  }

 private:
  std::mt19937_64 engine_;
};

/// By libFuzzer's own mutations, which use the dictionary and the strings that the code has compared.
inline void mutate_bytes(std::string& bytes) {
  const std::size_t size = bytes.size();
  bytes.resize(size + 32);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, bytes.size()));
}

/// Returns its size, or 0 if it does not fit.
inline std::size_t hand_over(std::string_view mutant, std::uint8_t* bytes, std::size_t max_size) {
  return mutant.size() > max_size ? 0 : mutant.copy(reinterpret_cast<char*>(bytes), max_size);
}

/// Some mutants are libFuzzer's own, so that the parser also meets broken files.
template <class Mutator>
std::size_t mutate(std::uint8_t* bytes, std::size_t size, std::size_t max_size, Dice dice) {
  std::size_t written = 0;
  if (!dice.one_in(8))
    succeeds([&] { written = hand_over(Mutator(text_of(bytes, size), dice).mutant(), bytes, max_size); });
  return written > 0 ? written : LLVMFuzzerMutate(bytes, size, max_size);
}

template <class Mutator>
std::size_t cross(std::string_view first, std::string_view second, std::uint8_t* bytes, std::size_t max_size,
                  Dice dice) {
  std::size_t written = 0;
  succeeds([&] {
    Mutator donor(second, dice);
    written = hand_over(Mutator(first, dice).crossed_with(donor), bytes, max_size);
  });
  return written;
}

}  // namespace opmap::fuzz

/// Defines the two functions by which libFuzzer finds a mutator.
#define OPMAP_FUZZ_WITH(Mutator)                                                                                  \
  extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* bytes, std::size_t size, std::size_t max_size,     \
                                                 unsigned seed) {                                                 \
    return mutate<Mutator>(bytes, size, max_size, Dice(seed));                                                    \
  }                                                                                                               \
  extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,             \
                                                   const std::uint8_t* second, std::size_t second_size,           \
                                                   std::uint8_t* bytes, std::size_t max_size, unsigned seed) {    \
    return cross<Mutator>(text_of(first, first_size), text_of(second, second_size), bytes, max_size, Dice(seed)); \
  }
