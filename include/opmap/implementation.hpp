#pragma once

// All that is compiled once. Without CMake, define OPMAP_COMPILED for the whole program, and include this in one of
// its files. CMake's compiled targets read the same list.

#ifndef OPMAP_COMPILED
#error "opmap: implementation.hpp is for a program that defines OPMAP_COMPILED in all of its files"
#endif

#include "opmap/core/detail/dim_impl.hpp"
#include "opmap/core/detail/on_demand_impl.hpp"
#include "opmap/core/detail/symbols_impl.hpp"
#include "opmap/eval/detail/evaluate_impl.hpp"
#include "opmap/eval/detail/kernels/groups/arithmetic_impl.hpp"
#include "opmap/eval/detail/kernels/groups/array_impl.hpp"
#include "opmap/eval/detail/kernels/groups/flow_impl.hpp"
#include "opmap/eval/detail/kernels/groups/math_impl.hpp"
#include "opmap/eval/detail/kernels/network/gemm_impl.hpp"
#include "opmap/eval/detail/kernels/network/layer_table_impl.hpp"
#include "opmap/eval/detail/kernels/network/product_table_impl.hpp"
#include "opmap/eval/detail/kernels/network/sampling_table_impl.hpp"
#include "opmap/eval/detail/kernels/support/cells_impl.hpp"
#include "opmap/eval/detail/kernels/support/converted_impl.hpp"
#include "opmap/layout/detail/io_layout_impl.hpp"
#include "opmap/lower/detail/convert_impl.hpp"
#include "opmap/lower/detail/in_layout_impl.hpp"
#include "opmap/lower/detail/port_layouts_impl.hpp"
#include "opmap/lower/detail/shipped/algebra_rules_impl.hpp"
#include "opmap/lower/detail/shipped/array_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/attention_fusions_impl.hpp"
#include "opmap/lower/detail/shipped/forms_impl.hpp"
#include "opmap/lower/detail/shipped/layer_fusions_impl.hpp"
#include "opmap/lower/detail/shipped/math_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/network_decompositions_impl.hpp"
#include "opmap/lower/detail/shipped/shape_rules_impl.hpp"
#include "opmap/ops/detail/file/bind_impl.hpp"
#include "opmap/ops/detail/file/export_impl.hpp"
#include "opmap/ops/detail/file/import_impl.hpp"
#include "opmap/ops/detail/standard_descriptors_impl.hpp"
#include "opmap/ops/detail/versions/versions_impl.hpp"
#include "opmap/precision/detail/half_impl.hpp"
#include "opmap/precision/detail/int8_impl.hpp"
#include "opmap/rewrite/detail/fixed_cache_impl.hpp"
#include "opmap/rewrite/detail/interface_impl.hpp"
#include "opmap/rewrite/detail/io_type_impl.hpp"
#include "opmap/targets/microsoft/attention_impl.hpp"
#include "opmap/targets/microsoft/experts_impl.hpp"
#include "opmap/targets/microsoft/layers_impl.hpp"
#include "opmap/targets/microsoft/low_bit_impl.hpp"
#include "opmap/targets/microsoft/quantized_impl.hpp"
#include "opmap/targets/microsoft/twins_impl.hpp"
#include "opmap/testing/detail/cases_impl.hpp"
#include "opmap/testing/detail/rule_check_impl.hpp"
#include "opmap/verify/detail/extract_impl.hpp"
#include "opmap/verify/detail/plausible_inputs_impl.hpp"
#include "opmap/verify/detail/verify_impl.hpp"

#ifdef OPMAP_WITH_ONNX
#include "opmap/onnx/detail/files_impl.hpp"
#include "opmap/onnx/detail/onnx_impl.hpp"
#include "opmap/onnx/detail/test_case_impl.hpp"
#endif

#ifdef OPMAP_WITH_JSON
#include "opmap/describe/detail/op_descriptions_impl.hpp"
#include "opmap/describe/detail/profile_impl.hpp"
#include "opmap/describe/detail/report_file_impl.hpp"
#include "opmap/describe/detail/support_table_impl.hpp"
#endif

#ifdef OPMAP_WITH_ASCEND
#include "opmap/ascend/detail/files_impl.hpp"
#endif
