// Any text as a dimension, as an expression of an op description, and as the nodes of a decomposition.

#include <optional>

#include "description_texts.hpp"
#include "harness.hpp"
#include "opmap/core/parse_dim.hpp"

using namespace opmap;
using namespace opmap::fuzz;

namespace {

void check_dimension(const Dim& dim) {
  const std::string spelled = to_string(dim);
  // It may be too long or too deep once it is spelled out.
  std::optional<Dim> reread;
  succeeds([&] { reread = parse_dim(spelled); });
  const DimBounds bounds = bounds_of(dim);
  for (const std::int64_t step : {0, 1, 3, 1000}) {
    DimBindings bindings;
    for (const Dim& symbol : symbols_in(dim)) bindings.emplace_back(symbol, step * (std::ssize(bindings) + 1));
    const auto value = substitute(dim, bindings).constant();
    if (!value) continue;
    promise(bounds.low <= *value && *value <= bounds.high, "a dimension is within its bounds");
    if (const auto again = reread ? substitute(*reread, bindings).constant() : std::nullopt)
      promise(*again == *value, "a dimension reads back as it prints");
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  feed(text_of(bytes, size));
  if (Dim dim; succeeds([&] { dim = parse_dim(text_of(bytes, size)); })) check_dimension(dim);
  return 0;
}
