#pragma once

#include <algorithm>
#include <filesystem>
#include <iterator>
#include <optional>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "opmap/describe/detail/op_reader.hpp"
#include "opmap/describe/op_descriptions.hpp"
#include "opmap/describe/profile_options.hpp"
#include "opmap/lower/partition.hpp"
#include "opmap/ops/detail/standard_descriptors.hpp"

namespace opmap {
namespace detail {

class ProfileReader {
 public:
  /// A later release reads every format up to its own.
  static constexpr int newest_format = 1;

  /// `depth` counts the profiles that extend this one.
  static Profile load(const std::filesystem::path& path, const ProfileOptions& options, int depth) {
    return parse(read_json_file(path), path, options, depth);
  }

  static Profile parse(std::string_view text, const std::filesystem::path& path, const ProfileOptions& options,
                       int depth) {
    try {
      const nlohmann::json json = parse_json(text);
      return ProfileReader(path, options, depth).read(JsonEntry(json));
    } catch (const Error& error) {
      throw error.within(quote(path.string()));
    }
  }

 private:
  static constexpr int max_depth = 8;

  ProfileReader(const std::filesystem::path& path, const ProfileOptions& options, int depth)
      : path_(path), options_(options), depth_(depth) {
    table_.opset = source_opset;
    table_.quirks = all_quirks;  // nothing is known of the runtime that reads the result
    for (OpId id = 0; id < ops::count; ++id) table_.ops.try_emplace(id);
  }

  Profile read(const JsonEntry& root) {
    const auto format = root.find("format");
    if (format && format->integer(1, 1'000'000) > newest_format)
      format->reject(cat("it needs a newer opmap; this one reads formats up to ", newest_format));
    root.allow_keys({"format", "name", "description", "extends", "opset", "quirks", "quantization", "tensors",
                     "empty_outputs", "ops"});
    if (!format) root.reject(cat(R"(it needs "format": )", newest_format));
    if (!root.find("extends") && !root.find("ops")) root.reject(R"(it needs "ops" or "extends")");

    if (const auto base = root.find("extends")) table_ = Access::data(read_base(*base));
    if (options_.source_ops_of) add_source_ops(Access::data(*options_.source_ops_of));
    add_described_ops(table_, options_.ops);
    const auto name = root.find("name");
    if (name) name->require(!name->text().empty(), "a name");
    table_.name = name ? name->text() : path_.stem().string();
    if (const auto opset = root.find("opset")) read_opset(*opset);
    if (const auto quirks = root.find("quirks")) read_quirks(*quirks);
    if (const auto scheme = root.find("quantization")) table_.declare(read_quantization_scheme(*scheme));
    if (const auto tensors = root.find("tensors")) {
      std::erase_if(table_.limits, [](const Limit& limit) { return limit.is_about_a_port(); });
      read_tensor_limits(*tensors, {}, table_.limits);
    }
    if (root.find("empty_outputs")) table_.takes_empty_outputs = root.flag("empty_outputs");
    if (const auto listed = root.find("ops")) read_ops(*listed);
    if (depth_ == 0) check_integer_kernels(root);  // A base may leave its scheme to those that extend it.
    const auto description = root.find("description");
    return Profile(std::move(table_), description ? description->text() : std::string());
  }

  void check_integer_kernels(const JsonEntry& root) const {
    const auto check = [&](const OpDescriptor& descriptor) {
      const auto found = table_.ops.find(descriptor.id);
      if (found == table_.ops.end() || !found->second.quantized) return;
      const std::string_view op = descriptor.schema->name;
      if (!table_.quantization)
        root.reject(cat(op, R"( is "quantized", so it needs "quantization"; {} has the defaults)"));
      const DType activations = table_.quantization->activations;
      const int zero_point = found->second.quantized->zero_point;
      if (activations == u8 ? !std::in_range<std::uint8_t>(zero_point) : !std::in_range<std::int8_t>(zero_point))
        root.reject(
            cat("the zero_point ", zero_point, " of ", op, " does not fit the activations, which are ", activations));
    };
    for (OpId id = 0; id < ops::count; ++id) check(standard_descriptor(id));
    for (const OpDescriptor* descriptor : table_.custom_ops) check(*descriptor);
  }

  void add_source_ops(const TargetTable& other) {
    for (const OpDescriptor* descriptor : other.custom_ops) {
      const auto [entry, is_new] = table_.ops.try_emplace(descriptor->id);
      if (!is_new) continue;
      entry->second.patterns[general_tier] = other.ops.at(descriptor->id).patterns[general_tier];
      table_.custom_ops.push_back(descriptor);
    }
  }

  /// A file is told by its ending, so that no target that ships later can hide it.
  [[nodiscard]] Profile read_base(const JsonEntry& entry) const {
    const std::string name = entry.text();
    if (name.ends_with(".json") || name.ends_with(".jsonc")) {
      if (depth_ >= max_depth) entry.reject("the profiles extend each other in a circle, or too deeply");
      try {
        return load(path_.parent_path() / name, options_, depth_ + 1);
      } catch (const Error& error) {
        entry.reject(error.what());
      }
    }
    Strings names;
    for (const Profile& base : options_.bases) names.push_back(base.name());
    return options_.bases[entry.position_of("target", name, names)];
  }

  void read_opset(const JsonEntry& entry) {
    const auto opset_at = [](const std::optional<JsonEntry>& at) { return at ? at->integer(1, ops::newest_opset) : 0; };
    table_.oldest_opset = table_.newest_opset = 0;
    table_.opset = entry->is_object() ? source_opset : opset_at(entry);
    if (!entry->is_object()) return;
    entry.allow_keys({"min", "max"});
    table_.oldest_opset = opset_at(entry.find("min"));
    if (const auto newest = entry.find("max"))
      table_.newest_opset = std::min(newest->integer(std::max(table_.oldest_opset, 1), 1000), ops::newest_opset);
  }

  void read_quirks(const JsonEntry& entry) {
    const Strings names(quirk_names.begin(), quirk_names.end());
    table_.quirks = {};
    if (entry->is_array() && entry->empty()) return;
    for (const JsonEntry& element : entry.elements())
      table_.quirks.insert(static_cast<Quirk>(element.position_of("quirk", element.text(), names)));
  }

  void read_ops(const JsonEntry& entry) {
    const nlohmann::json taken = true;
    if (entry->is_array()) {
      for (const JsonEntry& element : entry.elements()) read_group(element, element.text(), JsonEntry(taken));
    } else {
      for (const JsonEntry& member : entry.members()) read_group(entry, member.key(), member);
    }
  }

  /// `names` are separated by spaces, and stand at `place`.
  void read_group(const JsonEntry& place, const std::string& names, const JsonEntry& support) {
    std::istringstream stream(names);
    const Strings group{std::istream_iterator<std::string>(stream), std::istream_iterator<std::string>()};
    if (group.empty()) place.reject("an op's name is empty");
    for (const std::string& spelled : group) {
      const std::string name = spelled.starts_with("::") ? spelled.substr(2) : spelled;
      if (!seen_.insert(spelled).second) place.reject(quote(spelled) + " is listed twice");
      // A plugin in ONNX's domain may be older than the standard op of its name.
      const bool shadows_standard_op = spelled != name && find_standard_descriptor(name) != nullptr;
      if (const OpDescriptor* descriptor = shadows_standard_op ? nullptr : find_descriptor(name))
        OpReader(table_, *descriptor, options_).read(support);
      else if (spelled.find("::") != std::string::npos)
        read_unknown_op(place, name, support);
      else
        place.reject(no_such_word("op", name, op_names()) + " (a custom op is written as domain::Name, or ::Name)");
    }
  }

  [[nodiscard]] const OpDescriptor* find_descriptor(const std::string& name) const {
    if (const OpDescriptor* descriptor = find_standard_descriptor(name)) return descriptor;
    for (const OpDescriptor* descriptor : table_.custom_ops) {
      if (qualified_name(descriptor->schema->domain, descriptor->schema->name) == name) return descriptor;
    }
    return nullptr;
  }

  static Strings op_names() {
    Strings names;
    for (OpId id = 0; id < ops::count; ++id) names.emplace_back(standard_descriptor(id).schema->name);
    return names;
  }

  void read_unknown_op(const JsonEntry& place, const std::string& name, const JsonEntry& support) {
    std::erase(table_.unknown_plugins, name);
    if (support->is_boolean() && !support->get<bool>()) return;
    if (!support->is_object() || support->size() != 1 || !support.flag("plugin"))
      place.reject(cat("opmap does not know ", quote(name),
                       R"(, so it can only be {"plugin": true}, unless --ops describes it)"));
    table_.unknown_plugins.push_back(name);
  }

  const std::filesystem::path& path_;
  const ProfileOptions& options_;
  int depth_;
  TargetTable table_;
  std::set<std::string> seen_;
};

}  // namespace detail

OPMAP_COMPILED_ONCE Profile load_profile(const std::filesystem::path& path, const ProfileOptions& options) {
  return detail::ProfileReader::load(path, options, 0);
}

OPMAP_COMPILED_ONCE Profile parse_profile(std::string_view text, const std::filesystem::path& path,
                                          const ProfileOptions& options) {
  return detail::ProfileReader::parse(text, path, options, 0);
}

}  // namespace opmap
