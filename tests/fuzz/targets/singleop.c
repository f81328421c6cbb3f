/* The list that `atc --singleop` reads. Each entry is compiled as far as its shapes are known. */
#include "atc/single_operators.h"
#include "mutate/mutate.h"
#include "sandbox.h"

static void run(fuzz_input input) {
    fuzz_ok(atc_convert_operators(sandbox_write("operators.json", input), "."));
}

static void mutate(fuzz_draft *draft) {
    mutate_json(
        draft,
        "op input_desc output_desc attr name type value format shape shape_range origin_format "
        "origin_shape is_const const_value dynamic_input param_type compile_flag ND NCHW NHWC HWCN "
        "UNDEFINED RESERVED "
        "float float16 bf16 double int32 int64 bool int string list_int list_float list_list_int "
        "data_type "
        "Add Cast Conv2D MatMul BatchMatMul ArgMaxV2 ConcatD Transpose MaxPoolV3 SoftmaxV2 "
        "ReduceSum "
        "DynamicRNN strides pads dilations axes keep_dims dst_type");
}

const fuzz_target fuzz_singleop = {"singleop", run, mutate};
