#pragma once

#include <exception>
#include <new>

#include "opmap/core/progress.hpp"
#include "opmap/graph/node.hpp"

namespace opmap::detail {

/// An Error that names its culprit already.
struct RuleFault : Error {
  using Error::Error;
};

/// In a handler: turns what an embedder's code threw into an Error that names the code and the node.
[[noreturn, gnu::cold, gnu::noinline]] inline void rethrow_naming(const std::string& culprit, const AnyNode& node) {
  const auto fault = [&](std::string_view what) {
    return RuleFault(Error::Kind::invalid, cat(culprit, " threw at ", node.label(), ": ", printable(what)));
  };
  try {
    throw;
  } catch (const std::bad_alloc&) {
    throw;
  } catch (const Cancelled&) {
    throw;
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    std::throw_with_nested(fault(error.what()));
  } catch (...) {
    std::throw_with_nested(fault("an exception of an unknown type"));
  }
}

}  // namespace opmap::detail
