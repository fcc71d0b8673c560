#include "opmap/rules/fuse/moves.hpp"

#include "support/spelling.hpp"

namespace spelling {
namespace {

Term rolled(Term x) { return opmap::concat(0, {x.slice(0, 1), x.slice(0, 0, 1)}); }

}  // namespace

TEST_CASE("FuseMovesIntoGather") {
  using opmap::rules::FuseMovesIntoGather;
  check_rewrites<FuseMovesIntoGather>({
      {[](Term x) { return rolled(x).transpose({1, 0, 2}); },
       "y = Reshape(Gather(Reshape(x, [6,8]), [2,4,0,3,5,1]), [2,3,8])",
       {3, 2, 8}},
  });
  check_misses<FuseMovesIntoGather>({
      {[](Term x) { return rolled(x).transpose({0, 2, 1}); }, "rows of only 1", {3, 2, 8}},
      {[](Term x) { return kept(rolled(x)).transpose({1, 0, 2}); }, "both a Concat and a Transpose", {3, 2, 8}},
      {[](Term x) { return opmap::concat(0, {x, other(x)}).transpose({1, 0, 2}); },
       "both a Concat and a Transpose",
       {3, 2, 8}},
      {[](Term x) { return rolled(x).transpose({1, 0, 2}); }, "static"},
  });
}

}  // namespace spelling
