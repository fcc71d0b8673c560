// The decompositions of elementwise ops.

#include "math_support.hpp"

namespace math_tests {

TEST_CASE("activations keep their digits from the tiny to the infinite") {
  keeps_every_digit<LeakyReluViaRelu>(each(LeakyRelu{.alpha = 3}));
  keeps_every_digit<PReluAsWhere>(each(PRelu{}, -2));
  keeps_every_digit<PReluViaRelu>(each(PRelu{}, -2));
  keeps_every_digit<ThresholdedReluAsWhere>(each(ThresholdedRelu{}));
  keeps_every_digit<ShrinkAsWhere>(each(Shrink{.bias = 0.25F}));
  keeps_every_digit<EluViaTanh>(each(Elu{.alpha = 2}));
  keeps_every_digit<SeluViaElu>(each(Selu{}));
  keeps_every_digit<CeluViaElu>(each(Celu{.alpha = 2}));
  keeps_every_digit<CeluViaElu>(each(Celu{}));
  keeps_every_digit<SoftsignByDefinition>(each(Softsign{}));
  keeps_every_digit<SoftplusViaLog>(each(Softplus{}));
  keeps_every_digit<MishViaSigmoid>(each(Mish{}));
  keeps_every_digit<TanhViaSigmoid>(each(Tanh{}));
  keeps_every_digit<TanhViaSigmoid>(of(f64, Tanh{}, {sym("n")}));
  keeps_every_digit<TanhAsFraction>(each(Tanh{}));
  keeps_every_digit<ErfViaTanh>(each(Erf{}));
  keeps<HardSigmoidViaRelu>(of(f32, HardSigmoid{}, {64}));
  keeps<SigmoidViaTanh>(of(f32, Sigmoid{}, {64}));
  keeps<GeluViaSigmoid>(of(f32, Gelu{.approximate = "tanh"}, {64}));
  keeps<GeluInTanhForm>(of(f32, Gelu{}, {64}), 5e-3);
  keeps<ShrinkAsWhere>(of(i32, Shrink{.bias = 1.5F, .lambd = 1.5F}, {64}));
  keeps<ErfViaTanh>(of(f16, Erf{}, {64}));
  keeps_on<TanhAsScaledSigmoid>(each(Tanh{}), {numbers(f32, edge_numbers())}, 1e-6);
  keeps_on<TanhAsFraction>(each(Tanh{}), {numbers(f32, {-1e4, 12, infinite})});
  keeps_on<ThresholdedReluAsWhere>(of(f16, ThresholdedRelu{.alpha = 0.3F}, {1}), {numbers(f16, {0.3})});

  refuses<PReluViaRelu>(each(PRelu{}, infinite), "may not be finite");
  refuses<PReluViaRelu>(of(i32, PRelu{}, {2}, 2), "for floats");
  refuses<ShrinkAsWhere>(of(i64, Shrink{}, {2}), "no float holds");
  refuses<CeluViaElu>(each(Celu{.alpha = -1}), "not positive");
  refuses<HardSigmoidViaRelu>(each(HardSigmoid{.beta = 0}), "so small a beta");
  refuses<GeluViaSigmoid>(each(Gelu{}), "erf form");
  refuses<GeluInTanhForm>(each(Gelu{.approximate = "tanh"}), "tanh form");
  refuses<TanhAsFraction>(of(f64, Tanh{}, {2}), "precision of f32");
  refuses<ErfViaTanh>(of(f64, Erf{}, {2}), "precision of f32");
}

TEST_CASE("functions of one number keep their digits from the tiny to the infinite") {
  keeps_every_digit<TanViaSin>(each(Tan{}));
  keeps_every_digit<AsinViaAtan>(each(Asin{}));
  keeps_every_digit<AcosViaAtan>(each(Acos{}));
  keeps_every_digit<AtanAsSeries>(each(Atan{}));
  keeps_every_digit<CoshViaExp>(each(Cosh{}));
  keeps_every_digit<SinhViaTanh>(each(Sinh{}));
  keeps_every_digit<AsinhViaLog>(each(Asinh{}));
  keeps_every_digit<AcoshViaLog>(each(Acosh{}));
  keeps_every_digit<AtanhViaLog>(each(Atanh{}));
  keeps_every_digit<CeilViaFloor>(each(Ceil{}));
  keeps_every_digit<FloorViaCeil>(each(Floor{}));
  keeps_every_digit<FloorViaRound>(each(Floor{}));
  keeps_every_digit<FloorViaCast>(each(Floor{}));
  keeps_every_digit<FloorViaCast>(of(f64, Floor{}, {sym("n")}));
  keeps_every_digit<RoundViaFloor>(each(Round{}));
  keeps_every_digit<RoundViaFloor>(of(f16, Round{}, {sym("n")}));
  keeps_every_digit<SignAsWhere>(each(Sign{}));
  keeps_every_digit<AbsAsMax>(each(Abs{}));
  keeps_every_digit<NegAsSub>(each(Neg{}));
  keeps_every_digit<SqrtAsPow>(each(Sqrt{}));
  keeps_every_digit<SqrtViaExp>(each(Sqrt{}));
  keeps_every_digit<ReciprocalAsPow>(each(Reciprocal{}));
  keeps_every_digit<ExpAsPow>(each(Exp{}));
  keeps_every_digit<IsNaNViaLess>(each(IsNaN{}));
  keeps_every_digit<IsInfViaLess>(each(IsInf{}));
  keeps_every_digit<IsInfViaLess>(each(IsInf{.detect_negative = 0}));
  keeps_every_digit<IsInfViaLess>(each(IsInf{.detect_positive = 0}));
  keeps_every_digit<IsInfViaLess>(each(IsInf{.detect_negative = 0, .detect_positive = 0}));
  keeps_every_digit<MaxAsRelu>(each(Max{}, 0));
  keeps_every_digit<PowAsProduct>(each(Pow{}, 3));
  keeps_every_digit<PowAsProduct>(each(Pow{}, -2));
  keeps_every_digit<ExtremeAsClip<Max>>(each(Max{}, 2));
  keeps_every_digit<PowAsSqrt>(each(Pow{}, 0.5));
  keeps_every_digit<PowAsSqrt>(each(Pow{}, -0.5));
  keeps_every_digit<ExtremeAsClip<Min>>(each(Min{}, 2));
  keeps_every_digit<CastToBoolViaEqual>(each(Cast{.to = boolean}));
  keeps_every_digit<PowViaExp>(each(Pow{}, 0.75));
  keeps_every_digit<DivViaReciprocal>(each(Div{}, 3));
  keeps_on<CoshViaExp>(each(Cosh{}), {numbers(f32, {89})}, 1e-6);
  keeps_on<AtanAsSeries>(of(f64, Atan{}, {sym("n")}), {numbers(f64, edge_numbers())}, 1e-14);
  keeps_every_digit<LogViaSqrt>(each(Log{}));
  keeps_on<LogViaSqrt>(each(Log{}), {numbers(f32, {1e-45, 3.4e38})}, 1e-6);
  keeps<LogViaSqrt>(of(f16, Log{}, {64}));
  std::vector<double> doubles = edge_numbers();
  doubles.insert(doubles.end(), {1e-300, 3.3, 4.4, 5.5, 1.7e308});
  for (const double x : doubles) {
    keeps_on<LogViaSqrt>(of(f64, Log{}, {1}), {numbers(f64, {x})}, 1e-14);
    keeps_on<ErfInDoublePrecision>(of(f64, Erf{}, {1}), {numbers(f64, {x})}, 1e-14);
  }
  refuses<ErfInDoublePrecision>(each(Erf{}), "for f64");
  keeps<CosViaSin>(of(f32, Cos{}, {64}));
  keeps<SignAsWhere>(of(u8, Sign{}, {64}));
  keeps<AbsAsMax>(of(u8, Abs{}, {64}));
  keeps<AbsAsMax>(of(i32, Abs{}, {64}));
  keeps<SinAsSeries>(of(f32, Sin{}, {256}));
  keeps_on<SinViaCos>(each(Sin{}), {generate_tensor(f32, {64})}, 1e-6);
}

TEST_CASE("an added zero stays where it decides the sign of a zero") {
  CHECK_THAT(each(Abs{}), RewritesTo<AbsAsMax>("y = Add(Max(x, Neg(x)), 0)"));
  CHECK_THAT(built([](GraphBuilder<>& b) { return b(Sub{}, 0, b.input("x", f32, {4})); }),
             RewritesTo<SubAsAdd>("y = Add(0, Neg(x))"));
}

TEST_CASE("8-bit floats are classified as f32") {
  const Graph<> is_nan = of(DType::f8e5m2, IsNaN{}, {3}), is_inf = of(DType::f8e5m2, IsInf{}, {3});
  CHECK_THAT(structure(rewritten<IsNaNViaLess>(is_nan)), ContainsSubstring("Cast<to=f32>(x)"));
  CHECK_THAT(structure(rewritten<IsInfViaLess>(is_inf)), ContainsSubstring("Cast<to=f32>(x)"));
}

TEST_CASE("arithmetic on two operands") {
  for (const DType dtype : {f32, i32}) keeps<SubAsAdd>(pair_of(dtype, Sub{}));
  for (const DType dtype : {f32, f16}) keeps<DivViaReciprocal>(pair_of(dtype, Div{}));
  keeps_on<DivViaReciprocal>(of(f16, Div{}, {1}, 1e-6), {numbers(f16, {1e-5})}, 1e-3);
  refuses<SubAsAdd>(pair_of(u32, Sub{}), "unsigned");
  refuses<DivViaReciprocal>(pair_of(i32, Div{}), "for floats");
  refuses<DivViaReciprocal>(each(Div{}, 1e-40), "would overflow");
  keeps<SumAsAdd>(each(Sum{}, 1, 2));
  keeps<MeanAsAdd>(each(Mean{}, 1, 2));
  keeps<MeanAsAdd>(each(Mean{}));
  keeps_on<MeanAsAdd>(of(f16, Mean{}, {1}, 6e4), {numbers(f16, {6e4})});

  const Tensor divisors = numbers(i32, {3, -3, 7, -2});
  for (const int fmod : {0, 1}) keeps<ModViaDiv>(of(i32, Mod{.fmod = fmod}, {16, 4}, divisors));
  keeps<ModViaDiv>(of(i64, Mod{}, {64}, 5));
  keeps<ModViaDiv>(of(u8, Mod{}, {64}, 5));
  refuses<ModViaDiv>(each(Mod{.fmod = 1}, 2), "is rounded");
  keeps_on<ModViaFloor>(each(Mod{.fmod = 1}, -0.7), {generate_tensor(f32, {64})}, 1e-5);
  refuses<ModViaFloor>(of(i32, Mod{}, {2}, 2), "for floats");

  keeps<ExtremeByNegation<Max>>(pair_of(f32, Max{}));
  keeps<ExtremeByNegation<Min>>(pair_of(f32, Min{}));
  keeps<ExtremeKeepingNaN<Max>>(pair_of(f32, Max{}));
  keeps<ExtremeKeepingNaN<Min>>(pair_of(f32, Min{}));
  keeps<ExtremeAsClip<Max>>(of(i64, Max{}, {64}, 2));
  keeps_on<MaxViaRelu>(each(Max{}, 2), {numbers(f32, edge_numbers())}, 1e-6);
  refuses<MaxViaRelu>(each(Max{}, -1e30), "so large a bound");
  refuses<MaxAsRelu>(each(Max{}, 1), "not 0");
  refuses<MaxAsRelu>(each(Max{}, Tensor::of(f32, {1, 1}, {0})), "raise the rank");
  refuses<MaxAsRelu>(each(Max{}, 0, 0), "two inputs");
  refuses<ExtremeAsClip<Max>>(each(Max{}, not_a_number), "single number");
  refuses<ExtremeInPairs<Max>>(pair_of(f32, Max{}), "a pair");
  refuses<ExtremeByNegation<Max>>(pair_of(i32, Max{}), "for floats");
  refuses<ExtremeKeepingNaN<Max>>(pair_of(i32, Max{}), "no NaN");
}

TEST_CASE("powers") {
  const Graph<> any_power = binary(Pow{}, {1}, {1});
  for (const double x : {0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 3.0, -3.0, infinite, -infinite, not_a_number}) {
    for (const double y : {0.0, 1.0, -1.0, 2.0, -3.0, 0.5, -1.5, infinite, -infinite, not_a_number}) {
      INFO("to the power of " << y);
      keeps_on<PowByCases>(any_power, {numbers(f32, {x}), numbers(f32, {y})}, 1e-6);
    }
  }
  keeps<PowAsProduct>(of(f16, Pow{}, {64}, 7));
  keeps<PowAsProduct>(of(i64, Pow{}, {64}, 5));
  keeps<PowViaExp>(built([](GraphBuilder<>& b) { return b(Pow{}, Tensor::scalar(f32, 10), b.input("x", f32, {64})); }));
  keeps<PowInOneDtype>(each(Pow{}, Tensor::scalar(i64, 3)));
  keeps_on<PowInOneDtype>(each(Pow{}, Tensor::scalar(i64, 16777217)), {numbers(f32, {-1})});
  keeps<PowInOneDtype>(of(i32, Pow{}, {64}, 7));
  refuses<PowInOneDtype>(of(i64, Pow{}, {2}, 7), "no float holds");
  refuses<PowInOneDtype>(each(Pow{}, 2), "one dtype");
  refuses<PowAsProduct>(any_power, "single number");
  refuses<PowAsProduct>(each(Pow{}, 2.5), "1 to 64");
  refuses<PowAsProduct>(each(Pow{}, Tensor::of(f32, {1, 1}, {2})), "raise the rank");
  refuses<PowAsProduct>(of(i32, Pow{}, {2}, -1), "for floats");
  refuses<PowAsSqrt>(each(Pow{}, 2), "neither");
  refuses<PowViaExp>(each(Pow{}, 2), "may be negative");
  refuses<PowByCases>(each(Pow{}, Tensor::scalar(i64, 3)), "may not hold");
}

TEST_CASE("a whole result stays whole where it is then truncated") {
  const auto truncated = [](DType dtype, const auto& op, const auto&... more) {
    GraphBuilder<> b;
    b.output("y", b(Floor{}, b(Mul{}, b(op, b.input("x", dtype, {sym("n")}), more...), 2)));
    return b.finish();
  };
  std::vector<double> squares, multiples;
  for (int k = 1; k <= 200; ++k) {
    squares.push_back(k * k);
    multiples.push_back(k * 41);
  }
  keeps_on<SqrtViaExp>(truncated(f32, Sqrt{}), {numbers(f32, squares)});
  keeps_on<PowViaExp>(truncated(f32, Pow{}, 1.5), {numbers(f32, squares)});
  keeps_on<PowByCases>(truncated(f32, Pow{}, 1), {numbers(f32, squares)});
  keeps_on<DivViaReciprocal>(truncated(f32, Div{}, 41), {numbers(f32, multiples)});
  keeps<DivViaReciprocal>(truncated(f64, Div{}, 8));
  refuses<DivViaReciprocal>(truncated(f64, Div{}, 41), "cut to a whole number");
  refuses<SqrtAsPow>(truncated(f64, Sqrt{}), "cut to a whole number");
  refuses<LogViaSqrt>(truncated(f64, Log{}), "cut to a whole number");
}

TEST_CASE("comparisons and logic") {
  for (const DType dtype : {f32, i32}) {
    keeps<LessAsGreater>(pair_of(dtype, Less{}));
    keeps<LessViaLessOrEqual>(pair_of(dtype, Less{}));
    keeps<LessOrEqualAsGreaterOrEqual>(pair_of(dtype, LessOrEqual{}));
    keeps<EqualViaLess>(pair_of(dtype, Equal{}));
  }
  keeps<EqualAsDifference>(pair_of(i32, Equal{}));
  keeps<EqualViaXor>(pair_of(boolean, Equal{}));
  keeps<AndViaOr>(pair_of(boolean, And{}));
  keeps<XorViaAnd>(pair_of(boolean, Xor{}));
  keeps<LogicAsArithmetic<And, Mul>>(pair_of(boolean, And{}));
  keeps<LogicAsArithmetic<Or, Add>>(pair_of(boolean, Or{}));
  keeps<LogicAsArithmetic<Xor, Sub>>(pair_of(boolean, Xor{}));
  keeps<NotAsArithmetic>(of(boolean, Not{}, {16}));
  keeps_on<LessAsArithmetic>(each(Less{}, 1), {numbers(f32, {-infinite, 0, 1, 2, infinite})});
  refuses<LessAsArithmetic>(pair_of(i32, Less{}), "for floats");
  refuses<EqualViaLess>(pair_of(boolean, Equal{}), "for numbers");
  refuses<EqualAsDifference>(pair_of(f32, Equal{}), "for integers");
  refuses<EqualViaXor>(pair_of(i32, Equal{}), "for bool");

  keeps<WhereAsLogic>(choice_of(boolean));
  keeps<WhereAsArithmetic>(choice_of(i64));
  keeps<WhereAsArithmetic>(choice_of(f32, Tensor::scalar(f32, 0.1), Tensor::scalar(f32, -3e38)));
  refuses<WhereAsLogic>(choice_of(i32), "for bool");
  refuses<WhereAsArithmetic>(choice_of(f32), "may not be a finite");
  const Graph<> masked = rewritten<WhereWithFiniteMask>(choice_of(f16, {}, Tensor::scalar(f16, -infinite)));
  CHECK(opmap::evaluate(masked, {numbers(boolean, {1, 0}), numbers(f16, {2, 3})})[0] == numbers(f16, {2, -65504}));
  refuses<WhereWithFiniteMask>(choice_of(f32, {}, Tensor::scalar(f32, not_a_number)), "holds NaN");
  refuses<WhereWithFiniteMask>(built([](GraphBuilder<>& b) {
                                 const Value x = b.input("x", f32, {4});
                                 return b(Where{}, b(IsNaN{}, x), 0, x);
                               }),
                               "chooses by NaN");
}

TEST_CASE("bits and casts") {
  for (const DType dtype : {i8, u8, i16, u16, i32, u32, i64, u64}) {
    INFO(to_string(dtype));
    keeps<BitwiseNotAsSub>(of(dtype, BitwiseNot{}, {16}));
    keeps<BitwiseAsArithmetic<BitwiseAnd>>(pair_of(dtype, BitwiseAnd{}));
    keeps<BitwiseAsArithmetic<BitwiseOr>>(pair_of(dtype, BitwiseOr{}));
    keeps<BitwiseAsArithmetic<BitwiseXor>>(pair_of(dtype, BitwiseXor{}));
    if (!is_unsigned_integer(dtype)) continue;
    const Tensor shifts = numbers(dtype, {0, 1, 5, static_cast<double>(bit_width(dtype) - 1)});
    for (const char* direction : {"LEFT", "RIGHT"})
      keeps<BitShiftAsArithmetic>(of(dtype, BitShift{.direction = direction}, {8, 4}, shifts));
  }
  keeps<BitCastAsCast>(of(i16, BitCast{.to = u16}, {16}));
  keeps<CastFromBoolAsWhere>(of(boolean, Cast{.to = f16}, {16}));
  refuses<BitCastAsCast>(each(BitCast{.to = i32}), "between integers");
  refuses<CastFromBoolAsWhere>(each(Cast{.to = f16}), "not from bool");
  refuses<CastToBoolViaEqual>(each(Cast{.to = f16}), "to bool");

  const Tensor training = Tensor::scalar(boolean, 1);
  keeps<DropoutAsNothing>(
      built([](GraphBuilder<>& b) { return b.outputs(2, Dropout{}, b.input("x", f32, {sym("n")})); }));
  keeps<DropoutAsNothing>(each(Dropout{}, Tensor::scalar(f32, 0), training));
  refuses<DropoutAsNothing>(each(Dropout{}, none, training), "training mode");
}

}  // namespace math_tests
