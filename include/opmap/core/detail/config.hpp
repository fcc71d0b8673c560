#pragma once

// Marks a function with much code behind it. Its header declares it and, unless OPMAP_COMPILED says that a library
// holds the definition, includes that too. The definition stands in an _impl.hpp, which never includes that header.
#ifdef OPMAP_COMPILED
#define OPMAP_COMPILED_ONCE
#else
#define OPMAP_COMPILED_ONCE inline
#endif

// Compilers optimize the code around a call of a cold function for size, which takes them much less time. Header-only,
// that is worth more than the speed of rules and shape rules; a library is compiled once, and so for speed.
#ifdef OPMAP_COMPILED
#define OPMAP_COLD
#else
#define OPMAP_COLD gnu::cold
#endif
