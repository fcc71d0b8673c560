#pragma once

#include "opmap/rules/decompose/shapes.hpp"

namespace opmap::rules {

using ArrayRoutes = Routes<FlattenAsReshape, UnsqueezeAsReshape, SqueezeAsReshape, ReshapeWithoutAllowZero,
                           ConstantOfShapeAsExpand, IdentityAsNothing>;

}  // namespace opmap::rules
