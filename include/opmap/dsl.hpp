#pragma once

// All that declaring ops, rules and a target takes. `using namespace opmap::dsl;` brings in their vocabulary.

#include "opmap/graph/shape_guards.hpp"
#include "opmap/lower/target.hpp"
#include "opmap/rewrite/expression.hpp"
#include "opmap/rewrite/language.hpp"

namespace opmap::dsl {

using namespace dtype_names;
using namespace patterns;
using namespace port_kinds;

namespace layout = opmap::layout;
namespace limit = opmap::limit;
namespace ops = opmap::ops;
namespace query = opmap::query;

using opmap::Accuracy, opmap::AnyNode, opmap::Builder, opmap::Dim, opmap::DType, opmap::Floats, opmap::Ints,
    opmap::Node, opmap::none, opmap::OpSet, opmap::refuse, opmap::Replacement, opmap::required, opmap::Routes,
    opmap::Rules, opmap::Schema, opmap::Tensor, opmap::Value, opmap::Values;

using opmap::Default, opmap::FromInput, opmap::FromShape, opmap::Ignore, opmap::Limit, opmap::MapTo, opmap::Rename,
    opmap::Require, opmap::Set;

using opmap::Activates, opmap::Clamp, opmap::Computed, opmap::FromElement, opmap::FusedActivation, opmap::InputOrder,
    opmap::JoinOps, opmap::SameOrValid, opmap::ToInput, opmap::Translate, opmap::When;
using opmap::broadcasts_into, opmap::never_empty, opmap::never_zero, opmap::same_shape, opmap::same_size;

using opmap::BodyInliner, opmap::Passes, opmap::Port, opmap::Quirk, opmap::Term, opmap::Work;

using opmap::Expression, opmap::from_layout, opmap::to_layout;

}  // namespace opmap::dsl
