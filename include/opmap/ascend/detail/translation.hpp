#pragma once

// Ascend's names and forms for the common ops of ONNX.

#include "opmap/ascend/detail/equivalent.hpp"

namespace opmap::detail::cann {

/// Turns `made`, which has a standard node's name and operands, into that node's equivalent, or throws.
class Translation {
 public:
  Translation(const Attributes& attributes, Equivalent& made) : attributes_(attributes), made_(made), op_(made.op) {}

  void run() {
    if (is("Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Equal Erf Exp Floor Greater HardSwish Identity Less "
           "Log Mish Mul Neg Reciprocal Relu Round Sigmoid Sign Sin Sinh Softplus Softsign Sqrt Sub Tan Tanh Tile"))
      return;
    if (is("And Or Not")) return rename("Logical" + op_);
    if (is("GreaterOrEqual")) return rename("GreaterEqual");
    if (is("LessOrEqual")) return rename("LessEqual");
    if (is("IsNaN")) return rename("IsNan");
    if (is("Where")) return rename("SelectV2");
    if (is("Div")) return rename(is_float(dtype()) ? "RealDiv" : "TruncateDiv");
    if (is("Mod")) return rename(integer("fmod") != 0 ? "Mod" : "FloorMod");
    if (is("Pow")) return require(dtype(0) == dtype(1), "its exponent has another dtype");
    if (is("Max Min")) return extremum();
    if (is("Sum")) return sum();
    if (is("Cast")) return made_.set("dst_type", "int", name_of(made_.outputs[0].type.dtype).number);
    if (is("ReduceSum ReduceMean ReduceMax ReduceMin ReduceProd")) return reduction();

    if (is("LeakyRelu")) return rename(op_, {{"alpha", "negative_slope"}});
    if (is("Elu")) return rename(op_, {{"alpha", "alpha"}});
    if (is("HardSigmoid")) return rename(op_, {{"alpha", "alpha"}, {"beta", "beta"}});
    if (is("Swish")) return rename(op_, {{"alpha", "scale"}});
    if (is("Gelu")) return rename("GeluV2", {{"approximate", "approximate"}});
    if (is("Softmax LogSoftmax")) return softmax();
    if (is("Clip")) return clip();

    if (is("Conv ConvTranspose")) return convolution();
    if (is("MaxPool AveragePool")) return pool();
    if (is("GlobalMaxPool")) return reduce("ReduceMax", axes_from(2), true);
    if (is("GlobalAveragePool")) return reduce("ReduceMean", axes_from(2), true);
    if (is("MatMul Gemm")) return matrix_product();
    if (is("BatchNormalization")) return batch_normalization();
    if (is("LayerNormalization RMSNormalization")) return normalization();

    if (is("Reshape Flatten Squeeze Unsqueeze")) return become("Reshape", {result_sizes(i64, true)});
    if (is("Expand")) return become("BroadcastTo", {result_sizes(i64, false)});
    if (is("Transpose")) return become(op_, {index_list(get<Ints>("perm"))});
    if (is("Concat")) return concat();
    if (is("Gather")) return gather();
    if (is("Slice")) return slice();
    if (is("Pad")) return pad();
    throw_unsupported("the op is not in opmap's table of them");
  }

 private:
  [[nodiscard]] bool is(std::string_view names) const { return is_in(words_in(names), op_); }

  static void require(bool holds, std::string_view otherwise) {
    if (!holds) throw_unsupported(otherwise);
  }

  template <class T>
  [[nodiscard]] const T& get(std::string_view name) const {
    const AttributeValue* value = find_attribute(attributes_, name);
    require(value != nullptr, cat("its attribute ", name, " is not known before it runs"));
    return std::get<T>(*value);
  }
  [[nodiscard]] std::int64_t integer(std::string_view name) const { return get<std::int64_t>(name); }
  [[nodiscard]] bool has(std::size_t input) const {
    return input < made_.inputs.size() && made_.inputs[input].type.shape;
  }
  [[nodiscard]] const Shape& shape(std::size_t input = 0) const { return *made_.inputs.at(input).type.shape; }
  [[nodiscard]] std::int64_t rank(std::size_t input = 0) const { return std::ssize(shape(input)); }
  [[nodiscard]] DType dtype(std::size_t input = 0) const { return made_.inputs.at(input).type.dtype; }
  [[nodiscard]] std::int64_t axis() const { return integer("axis") < 0 ? integer("axis") + rank() : integer("axis"); }

  [[nodiscard]] Ints constant_list(std::size_t input, std::string_view what) const {
    require(static_cast<bool>(made_.inputs.at(input).constant), cat("its ", what, " are no constant"));
    return made_.inputs[input].constant.to_vector<std::int64_t>();
  }

  static Operand constant(Tensor tensor) { return {.type = Type(tensor), .constant = std::move(tensor)}; }
  static Operand index(std::int64_t value) { return constant(Tensor::of(i32, {}, Ints{value})); }
  static Operand index_list(const Ints& values) { return constant(Tensor::of(i32, {std::ssize(values)}, values)); }

  [[nodiscard]] Ints axes_from(std::int64_t first) const {
    Ints axes;
    for (std::int64_t k = first; k < rank(); ++k) axes.push_back(k);
    return axes;
  }

  /// Ascend has the two pads of an axis side by side, where ONNX has all beginnings first.
  static Ints in_pairs(const Ints& pads) {
    Ints paired;
    for (std::size_t k = 0; k < pads.size() / 2; ++k)
      paired.insert(paired.end(), {pads[k], pads[k + (pads.size() / 2)]});
    return paired;
  }

  /// Ascend's op has the first input, and then these.
  void become(std::string op, std::vector<Operand> more) {
    made_.op = std::move(op);
    more.insert(more.begin(), made_.inputs[0]);
    made_.inputs = std::move(more);
  }

  /// The op gets this name, and the attributes get theirs.
  void rename(const std::string& op, std::initializer_list<std::pair<const char*, const char*>> attributes = {}) {
    made_.op = op;
    for (const auto& [ours, theirs] : attributes) made_.set(theirs, *find_attribute(attributes_, ours));
  }

  void group_inputs(const char* op) {
    made_.op = op;
    for (Operand& input : made_.inputs) input.group = "x";
    made_.set("N", "int", made_.inputs.size());
  }

  void extremum() {
    require(made_.inputs.size() == 2, "it does not have two inputs");
    rename(is("Max") ? "Maximum" : "Minimum");
  }

  void sum() {
    if (made_.inputs.size() == 2) return rename("Add");
    for (const Operand& input : made_.inputs) require(input.type.shape == shape(), "its inputs may broadcast");
    group_inputs("AddN");
  }

  void reduction() {
    const Ints axes = has(1) ? constant_list(1, "axes") : Ints();
    require(!axes.empty() || integer("noop_with_empty_axes") == 0, "it reduces no axis");
    reduce(op_, axes.empty() ? axes_from(0) : axes, integer("keepdims") != 0);
  }

  void reduce(const std::string& op, const Ints& axes, bool keeps_axes) {
    become(op, {index_list(axes)});
    made_.set("keep_dims", "bool", keeps_axes);
  }

  void softmax() {
    rename(op_ + "V2");
    made_.set("axes", Ints{axis()});
  }

  void clip() {
    if (has(1))
      rename(has(2) ? "ClipByValue" : "Maximum");
    else
      rename(has(2) ? "Minimum" : "Identity");
    drop_if(made_.inputs, [](const Operand& input) { return !input.type.shape; });
  }

  void batch_normalization() {
    require(integer("training_mode") == 0 && rank() == 4, "it trains, or its input is no image");
    rename("BNInfer", {{"epsilon", "epsilon"}});
    made_.inputs[0].format = made_.outputs[0].format = "NCHW";
  }

  /// One number for each axis of the image, with `fill` for the batch, the channels and a height that was added.
  [[nodiscard]] Ints per_axis(std::string_view name, std::int64_t fill) const {
    Ints values = get<Ints>(name);
    values.insert(values.begin(), values.size() == 1 ? 3 : 2, fill);
    return values;
  }

  /// Sets the formats, strides and pads. A list becomes an image of height 1.
  void slide_over(std::vector<Operand*> images, std::int64_t most_axes) {
    const std::int64_t axes = rank() - 2;
    require(axes <= most_axes, cat("it has ", axes, " spatial axes"));
    require(get<std::string>("auto_pad") == "NOTSET", "its padding depends on sizes that are dynamic");
    if (axes == 1) made_.notes.emplace_back("Ascend has it for images, so its tensors get a height of 1");
    const std::string format = axes == 3 ? "NCDHW" : "NCHW";
    images.push_back(&made_.outputs.front());
    for (Operand* image : images) {
      image->format = format;
      if (axes == 1) image->type.shape->insert(image->type.shape->begin() + 2, 1);
    }
    Ints pads = in_pairs(get<Ints>("pads"));
    if (axes == 1) pads.insert(pads.begin(), {0, 0});
    made_.set("strides", per_axis("strides", 1));
    made_.set("pads", pads);
    made_.set("data_format", format);
  }

  void convolution() {
    const bool is_transposed = op_ == "ConvTranspose";
    require(find_attribute(attributes_, "output_shape") == nullptr, "it has an output_shape");
    made_.inputs.resize(4);
    slide_over({&made_.inputs[0], &made_.inputs[1]}, is_transposed ? 2 : 3);
    made_.op = is_transposed ? "Conv2DTranspose" : rank() == 5 ? "Conv3D" : "Conv2D";
    made_.set("dilations", per_axis("dilations", 1));
    made_.set("groups", integer("group"));
    if (!is_transposed) return;
    made_.set("output_padding", per_axis("output_padding", 0));
    made_.inputs.insert(made_.inputs.begin(), result_sizes(i32, false));
  }

  void pool() {
    require(made_.outputs.size() == 1, "it gives indices");
    require(all_equal(get<Ints>("dilations"), 1), "it is dilated");
    made_.op = op_ == "MaxPool" ? "MaxPoolV3" : "AvgPoolV2";
    made_.set("ksize", per_axis("kernel_shape", 1));
    slide_over({&made_.inputs.front()}, 2);
    made_.set("padding_mode", "string", "CALCULATED");
    made_.set("ceil_mode", "bool", integer("ceil_mode") != 0);
    if (op_ == "AveragePool") made_.set("exclusive", "bool", integer("count_include_pad") == 0);
  }

  void matrix_product() {
    require(rank(0) >= 2 && rank(1) >= 2, "a factor is a vector");
    const bool is_gemm = op_ == "Gemm", is_batched = rank(0) > 2 || rank(1) > 2;
    require(!is_gemm || (get<float>("alpha") == 1 && (!has(2) || get<float>("beta") == 1)), "alpha or beta is not 1");
    require(!has(2) || shape(2) == Shape{made_.outputs[0].type.shape->back()}, "C is no list as long as a row");
    made_.inputs.resize(4);
    made_.op = is_batched ? "BatchMatMulV2" : "MatMulV2";
    made_.set(is_batched ? "adj_x1" : "transpose_x1", "bool", is_gemm && integer("transA") != 0);
    made_.set(is_batched ? "adj_x2" : "transpose_x2", "bool", is_gemm && integer("transB") != 0);
  }

  void normalization() {
    require(made_.outputs.size() == 1, "it gives its statistics");
    Shape kept(shape().begin(), shape().begin() + axis());
    const Shape normalized(shape().begin() + axis(), shape().end());
    require(shape(1) == normalized && (!has(2) || shape(2) == normalized), "its scale or bias is broadcast");
    kept.resize(shape().size(), 1);
    if (op_ == "RMSNormalization") {
      rename("RmsNorm", {{"epsilon", "epsilon"}});
      made_.outputs.push_back({Type(f32, kept)});
      made_.notes.emplace_back("RmsNorm also gives rstd");
      return;
    }
    rename("LayerNorm", {{"epsilon", "epsilon"}});
    made_.set("begin_norm_axis", axis());
    made_.set("begin_params_axis", axis());
    made_.outputs.resize(3, {Type(dtype(), kept)});
    made_.notes.emplace_back("LayerNorm also gives the mean and the variance");
    if (has(2)) return;
    made_.inputs.push_back({made_.inputs[1].type});
    made_.notes.emplace_back("LayerNorm needs a beta, input 2: feed zeros");
  }

  /// The result's shape as an input: a constant if it can be.
  Operand result_sizes(DType wanted, bool infers_one) {
    Ints sizes;
    for (const Dim& dim : *made_.outputs[0].type.shape) sizes.push_back(dim.constant().value_or(-1));
    const bool may_infer = infers_one && !is_in(sizes, 0);
    if (count_of(sizes, -1) <= (may_infer ? 1 : 0)) return constant(Tensor::of(wanted, {std::ssize(sizes)}, sizes));
    made_.notes.emplace_back("the result's shape is an input: feed it all of the sizes");
    return {Type(wanted, Shape{Dim(sizes.size())})};
  }

  void concat() {
    made_.set("concat_dim", axis());
    group_inputs("ConcatD");
  }

  void slice() {
    rename("StridedSliceV2");
    made_.inputs.resize(5);
  }

  void gather() {
    Operand indices = made_.inputs[1];
    Ints places = indices.constant ? constant_list(1, "indices") : Ints();
    for (std::int64_t& place : places) {
      if (place >= 0) continue;
      const auto size = shape()[static_cast<std::size_t>(axis())].constant();
      require(size.has_value(), "it counts from the end of a dynamic axis");
      place += *size;
    }
    if (indices.constant)
      indices.constant = Tensor::of(dtype(1), indices.constant.shape(), places);
    else
      made_.notes.emplace_back("GatherV2 takes no negative indices");
    become("GatherV2", {indices, index(axis())});
  }

  void pad() {
    require(get<std::string>("mode") == "constant" && !has(3), "it has a mode or axes");
    const Ints pads = constant_list(1, "pads");
    require(all_of(pads, [](std::int64_t n) { return n >= 0; }), "it crops");
    const Operand amounts = constant(Tensor::of(i64, {rank(), 2}, in_pairs(pads)));
    has(2) ? become("PadV2", {amounts, made_.inputs[2]}) : become("Pad", {amounts});
  }

  const Attributes& attributes_;
  Equivalent& made_;
  std::string op_;
};

}  // namespace opmap::detail::cann
