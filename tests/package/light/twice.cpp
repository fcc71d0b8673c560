#include "opmap/core/dim.hpp"

opmap::Dim twice(const opmap::Dim& dim) { return dim + dim; }
