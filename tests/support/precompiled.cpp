// CMake needs a source in the target that owns a precompiled header.
