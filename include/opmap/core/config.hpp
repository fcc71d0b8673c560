#pragma once

// A gate is a function with much code behind it. Its header declares it and, unless OPMAP_COMPILED says that a
// library holds the definition, includes that too.
#ifdef OPMAP_COMPILED
#define OPMAP_GATE
#else
#define OPMAP_GATE inline
#endif
