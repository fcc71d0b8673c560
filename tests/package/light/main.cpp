#include <cstdio>

#include "opmap/core/dim.hpp"
#include "opmap/version.hpp"

opmap::Dim twice(const opmap::Dim& dim);

int main() {
  std::puts(OPMAP_VERSION);
  const opmap::Dim n = opmap::Dim::symbol("n");
  return twice(n) == n * 2 ? 0 : 1;
}
