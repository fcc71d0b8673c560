#include "opmap/rules/fuse/normalizations.hpp"

#include "opmap/rules/fuse/norm_parameters.hpp"
#include "support/spelling.hpp"

namespace spelling {
namespace {

using namespace opmap::ops;
using namespace opmap::rules;

using NormRules =
    Rules<FuseLayerNorm, FuseRmsNorm, FuseGroupNorm, FoldScaleIntoNorm, FoldBiasIntoNorm, FoldCastsIntoLayer>;

Term mean(Term x, const Ints& axes = {-1}) { return x.through(ReduceMean{}, axes); }
Term squared(Term x) { return pow(x, 2); }
Term rms_scaled(Term x) { return x * (1 / sqrt(mean(squared(x)) + 1e-5)); }
Term affine(Term x, const Ints& shape = {8}) { return x * weights(x, shape, 1) + weights(x, shape, 2); }
Term layer_norm(Term x) { return x.through(LayerNormalization{}, weights(x, {8}, 3), weights(x, {8}, 4)); }

Term standardized(Term x, const Ints& axes = {-1}) {
  const Term d = x - mean(x, axes);
  return d / sqrt(mean(squared(d), axes) + 1e-5);
}

Term by_instances(Term x, const Ints& split, const Ints& join) {
  const Term groups = x.through(Reshape{}, split);
  return groups.through(InstanceNormalization{}, weights(x, {split[1]}, 3), weights(x, {split[1]}, 4))
      .through(Reshape{}, join);
}

}  // namespace

TEST_CASE("FuseLayerNorm") {
  const char* plain = "y = LayerNormalization(x, f32[8], f32[8])";
  check_rewrites<NormRules>({
      {[](Term x) { return affine(standardized(x)); }, plain},
      {[](Term x) { return affine(standardized(x)); }, plain, {8}},
      {[](Term x) { return standardized(x); }, plain},
      {[](Term x) {
         const Term d = x - mean(x);
         return weights(x, {8}) * d * pow(1e-5 + mean(d * d), -0.5);
       },
       plain},
      {[](Term x) {  // Keras
         const Term m = mean(x);
         const Term factor = sqrt(mean(squared(m - x)) + 0.25).through(Reciprocal{}) * weights(x, {8});
         return x * factor + (weights(x, {8}, 2) - m * factor);
       },
       "y = LayerNormalization<epsilon=0.25>(x, f32[8], f32[8])"},
      {[](Term x) {  // Flax
         const Term m = mean(x);
         return (x - m) * (1 / sqrt(max(mean(x * x) - m * m, 0) + 1e-5) * weights(x, {8}));
       },
       plain},
      {[](Term x) {
         const Term d = x - x.through(ReduceSum{}, Ints{2}) / 8;
         return d / sqrt((d * d).through(ReduceSum{}, Ints{2}) * 0.125 + 1e-5);
       },
       plain},
      {[](Term x) { return affine(standardized(x, {-1, -2}), {3, 8}); },
       "y = LayerNormalization<axis=1>(x, f32[3,8], f32[3,8])"},
      {[](Term x) { return affine(standardized(x, {1}), {3, 1, 1}); },
       "y = Transpose<perm=[0,3,1,2]>(LayerNormalization(Transpose<perm=[0,2,3,1]>(x), f32[3], f32[3]))",
       {sym("n"), 3, 3, sym("w")}},
      {[](Term x) { return affine(standardized(x.to(f32))).to(f16); },
       "y = LayerNormalization(x, f16[8], f16[8])",
       {4, 8},
       f16},
  });
  check_misses<FuseLayerNorm>({
      {[](Term x) {
         const Term d = x - x.through(ReduceMean{.keepdims = 0}, Ints{1});
         return d / sqrt((d * d).through(ReduceMean{.keepdims = 0}, Ints{1}) + 1e-5);
       },
       "keepdims=0",
       {4, 4}},
      {[](Term x) { return x = x - mean(x, {1}), rms_scaled(x); }, "different axes"},
      {[](Term x) { return x = x - mean(x) * 0.5, rms_scaled(x); }, "is not the mean"},
      {[](Term x) { return x = x - mean(x), x / (sqrt(mean(x * x)) + 1e-5); }, "a sum to the power"},
      {[](Term x) {
         const Term m = mean(x);
         return (x - m) / sqrt(max(mean(x * x) - m, 0) + 1e-5);
       },
       "is not the variance"},
      {[](Term x) { return standardized(x, {0, 2}); }, "are not the last", {2, 3, 8}},
      {[](Term x) { return standardized(x); }, "no fixed size", {2, sym("n")}},
      {[](Term x) { return standardized(x); }, "statistics in f32", {2, 8}, f64},
  });
}

TEST_CASE("FuseRmsNorm") {
  const char* plain = "y = RMSNormalization(x, f32[8])";
  const char* half = "y = RMSNormalization(x, f16[8])";
  check_rewrites<NormRules>({
      {[](Term x) { return weights(x, {8}) * rms_scaled(x); }, plain},
      {[](Term x) { return x * weights(x, {1, 1, 8}) / sqrt(mean(x * x) + 1e-5); }, plain},
      {[](Term x) { return x / sqrt((x * x).through(ReduceSum{}, Ints{-1}) + 2); },
       "y = RMSNormalization<epsilon=0.25>(x, f32[8])"},
      {[](Term x) { return x / sqrt(mean(x * x)); }, "y = RMSNormalization<epsilon=0>(x, f32[8])"},
      {[](Term x) { return rms_scaled(x) * (1 + weights(x, {8})); }, "y = RMSNormalization(x, Add(1, f32[8]))"},
      {[](Term x) { return weights(x, {8}) * rms_scaled(x.to(f32)).to(f16); }, half, {4, 8}, f16},
      {[](Term x) { return (x.to(f32) / sqrt(mean(squared(x.to(f32))) + 1e-5)).to(f16); }, half, {4, 8}, f16},
      {[](Term x) { return x * (1 / sqrt(mean(squared(x.to(f32))) + 1e-5)).to(f16); }, half, {4, 8}, f16},
      {[](Term x) { return rms_scaled(x) * weights(x, {4}); }, "y = Mul(RMSNormalization(x, [1]), f32[4])", {3, 1}},
  });
  check_misses<FuseRmsNorm>({
      {[](Term x) { return x / sqrt(mean(pow(x, 4)) + 1e-5); }, "is not the square"},
      {[](Term x) { return x * pow(mean(x * x) + 1e-5, -1); }, "over its deviation"},
      {[](Term x) { return x / sqrt(mean(x * x) - 1); }, "no epsilon"},
      {[](Term x) { return x * 1e9 / sqrt(mean(x * x)); }, "extreme"},
      {[](Term x) { return other(x) / sqrt(mean(x * x)); }, "two different things"},
      {[](Term x) { return x / sqrt(kept(mean(x * x))); }, "also used elsewhere"},
      {[](Term x) { return x / sqrt(mean((x * x).to(f16).to(f32))); }, "rounds to f16"},
  });
}

TEST_CASE("FuseGroupNorm") {
  const char* fused = "y = GroupNormalization<num_groups=2>(x, f32[6], f32[6])";
  const opmap::Shape image{2, 6, 3, 2};
  check_rewrites<NormRules>({
      {[](Term x) { return affine(by_instances(x, {0, 2, -1}, {2, 6, 3, 2}), {6, 1, 1}); }, fused, image},
      {[](Term x) {
         return standardized(x.through(Reshape{}, Ints{2, 2, 3, 6}), {2, 3}).through(Reshape{}, Ints{2, 6, 3, 2});
       },
       fused, image},
  });
  check_misses<FuseGroupNorm>({
      {[](Term x) { return by_instances(x, {0, 2, -1}, {2, 6, 6}); }, "another shape", image},
      {[](Term x) { return by_instances(x, {1, 2, -1}, {2, 6, 3, 2}); }, "batch", image},
      {[](Term x) { return by_instances(x, {0, 4, -1}, {2, 6, 3, 2}); }, "do not divide", image},
      {[](Term x) { return by_instances(x, {0, 2, -1}, {2, 6, 3, 2}); }, "statistics in f32", image, f64},
      {[](Term x) { return layer_norm(x.through(Reshape{}, Ints{1, 2, 8})).through(Reshape{}, Ints{1, 4, 4}); },
       "as a whole",
       {1, 4, 4}},
  });
}

TEST_CASE("what stands around a normalization is folded into it") {
  check_rewrites<NormRules>(
      {{[](Term x) { return affine(layer_norm(x)); }, "y = LayerNormalization(x, f32[8], f32[8])"},
       {[](Term x) { return x.through(LayerNormalization{}, weights(x, {8})) + 2; },
        "y = LayerNormalization(x, f32[8], f32[8])"},
       {[](Term x) { return x.to(f32).through(Gelu{}).to(f16); }, "y = Gelu(x)", {8}, f16}});
  check_rewrites<NormRules>(
      {{[](Term x) {
          const Term core = standardized(x);
          const Term first = affine(core);
          return first - affine(core);
        },
        "y = Sub(LayerNormalization(x, f32[8], f32[8]), LayerNormalization(x, f32[8], f32[8]))"}});
  check_misses<FoldScaleIntoNorm>({
      {[](Term x) { return kept(layer_norm(x)) * 2; }, "also used elsewhere"},
      {[](Term x) { return layer_norm(x) * weights(x, {3, 1}); }, "other axes"},
      {[](Term x) { return layer_norm(x) * weights(x, {1, 1, 1, 8}); }, "enlarge"},
      {[](Term x) { return layer_norm(x) * other(x); }, "not a constant", {8}},
      {[](Term x) { return layer_norm(x) * 6e4; }, "not finite", {8}, f16},
      {[](Term x) { return layer_norm(x) * 1e-7; }, "underflows", {8}, f16},
  });
  check_misses<FoldBiasIntoNorm>(
      {{[](Term x) { return x.through(RMSNormalization{}, weights(x, {8})) + 1; }, "no bias"}});
  check_misses<FoldCastsIntoLayer>({
      {[](Term x) { return layer_norm(x).to(f16); }, "has not been f16"},
      {[](Term x) { return layer_norm(x.to(f16)).to(f32); }, "does not narrow"},
      {[](Term x) { return exp(x.to(f32)).to(f16); }, "normalization or an activation", {8}, f16},
  });
}

}  // namespace spelling
