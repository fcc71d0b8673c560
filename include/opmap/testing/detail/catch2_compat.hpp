#pragma once

// Catch2 3 or 2.13, whichever is installed.

#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

namespace opmap::detail {
using Catch::Matchers::MatcherBase;
}  // namespace opmap::detail
#else
#include <catch2/catch.hpp>

namespace opmap::detail {
using Catch::Matchers::Impl::MatcherBase;
}  // namespace opmap::detail
#endif
