#pragma once

// The options that raise a model's caps.

#include <string>
#include <string_view>

#include <CLI/CLI.hpp>

#include "opmap/core/caps.hpp"

namespace opmap::command {

inline void add_caps(CLI::App& app, Caps& caps) {
  const auto add = [&](const char* name, auto& cap, const char* help) {
    return app.add_option(name, cap, help)->group("Caps")->capture_default_str()->type_name("N");
  };
  const auto add_bytes = [&](const char* name, std::uint64_t& cap, const char* help) {
    add(name, cap, help)->transform(CLI::AsSizeValue(false).description(""))->type_name("BYTES");
  };
  const CLI::Validator is_count = CLI::Range(0.0, 1e18).description("");
  add("--max-nesting", caps.max_nesting, "The depth of subgraphs and of calls")->check(CLI::Range(0, 1000));
  add("--max-inlined-nodes", caps.max_inlined_nodes, "The nodes that functions may add")->check(is_count);
  add_bytes("--max-sparse-bytes", caps.max_sparse_bytes, "All sparse tensors, once dense; such as 4GB");
  add_bytes("--max-folding-growth", caps.max_folding_growth, "By how much a folded constant may exceed its inputs");
  add("--max-folding-work", caps.max_folding_work,
      "The steps of constant folding, beyond 256 for each byte of the model")
      ->check(is_count);
  add_bytes("--max-memory", caps.max_memory, "The evaluator's results that are alive at once");
  add("--max-loop-trips", caps.max_loop_trips, "The trips of all loops in one run")->check(is_count);
}

/// The option for the cap that a message ends with, as in "... (max_memory)". Empty if there is none.
inline std::string option_to_raise(std::string_view message) {
  const std::size_t start = message.rfind(" (max_");
  if (start == message.npos || !message.ends_with(')')) return {};
  std::string option = "--";
  for (const char letter : message.substr(start + 2, message.size() - start - 3)) {
    if (letter != '_' && (letter < 'a' || letter > 'z')) return {};
    option += letter == '_' ? '-' : letter;
  }
  return option;
}

}  // namespace opmap::command
