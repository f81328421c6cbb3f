/* From an ONNX file to its results. */
#include "model.h"
#include "mutate/mutate.h"
#include "onnx.pb-c.h"
#include "sandbox.h"

static void run(fuzz_input input) {
    static const uint8_t external_data[8192];
    static bool has_data;
    if (!has_data)
        has_data = sandbox_write("w.bin", (fuzz_input){external_data, sizeof external_data});
    /* The size picks the options, so that a find is a plain ONNX file. */
    hc_compile_options options = {.frees_shapes = true,
                                  .precision.mode =
                                      input.size % 16 == 0 ? HC_FLOAT16 : HC_FLOAT16_ON_CHIP,
                                  .multi_stream = input.size % 16 == 1,
                                  .disabled = input.size % 16 == 2 ? ~0U : 0};
    model_convert_and_run(input, &options);
    hc_compile_options_clear(&options);
}

static void mutate(fuzz_draft *draft) {
    mutate_message(draft, &hc__onnx__model_proto__descriptor);
}

const fuzz_target fuzz_onnx = {"onnx", run, mutate};
