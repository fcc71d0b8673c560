#pragma once

// LiteRT as a target, and .tflite files. See docs/litert.md. It needs FlatBuffers.

#include "opmap/litert/ethos.hpp"
#include "opmap/litert/target.hpp"
#include "opmap/litert/writer.hpp"
#include "opmap/lower/convert.hpp"
