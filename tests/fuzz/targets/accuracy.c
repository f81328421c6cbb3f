/* Dump configs, and the files that choose precision. Each input is its texts and then an ONNX
 * model, with a zero byte between them. The model is converted and run, and only the texts are
 * mutated. */
#include "graph/inspect/session.h"
#include "model.h"
#include "mutate/mutate.h"
#include "sandbox.h"

#define NAMES "MatMul0 Neg1 Pow2 Conv0 Relu2 MatMul MatMulV2 Pow ReduceMeanD LayerNorm If Loop"

static void run_dump(fuzz_input input) {
    const char *path = sandbox_write("acl.json", fuzz_take_text(&input));
    if (!fuzz_ok(hc_dump_configure(path))) return;

    hc_compile_options options = {.frees_shapes = true};
    model_convert_and_run(input, &options);
    hc_compile_options_clear(&options);
    hc_dump_unconfigure();
}

static void mutate_dump_block(fuzz_draft *draft) {
    mutate_json(draft, "dump dump_path dump_list dump_mode dump_step dump_op_switch dump_scene "
                       "dump_debug dump_data dump_level model_name layer net input output all on "
                       "off . 0|2-3 1- lite_exception " NAMES);
}

static void mutate_dump(fuzz_draft *draft) {
    mutate_text_at(draft, 0, mutate_dump_block);
}

static const char *const precision_flags[] = {"keep_dtype", "customize_dtypes", "modify_mixlist"};

/* The size picks the mode. */
static void run_precision(fuzz_input input) {
    hc_compile_options options = {.frees_shapes = true,
                                  .precision.mode = input.size % (HC_MIXED_BFLOAT16 + 1)};
    bool are_sound = true;
    for (size_t i = 0; i < HC_COUNT(precision_flags); i++) {
        const char *path = sandbox_write(precision_flags[i], fuzz_take_text(&input));
        if (!fuzz_ok(hc_compile_option(&options, precision_flags[i], path))) are_sound = false;
    }
    if (are_sound) model_convert_and_run(input, &options);
    hc_compile_options_clear(&options);
}

static void mutate_kept(fuzz_draft *draft) {
    char line[256];
    snprintf(line, sizeof line, "\n%s%s", one_in(2) ? "OpType::" : "", any_word(NAMES).text);
    mutate_text(draft, line, draft->size);
}

static void mutate_customized(fuzz_draft *draft) {
    static const char types[] = "float16 float32 bfloat16 int8 float16,float32 float,float16,";
    char line[320];
    snprintf(line, sizeof line, "\n%s%s::InputDtype:%s,OutputDtype:%s", one_in(2) ? "OpType::" : "",
             any_word(NAMES).text, any_word(types).text, any_word(types).text);
    mutate_text(draft, line, draft->size);
}

static void mutate_mix_lists(fuzz_draft *draft) {
    mutate_json(draft, "black-list white-list gray-list to-add to-remove " NAMES);
}

static void mutate_precision(fuzz_draft *draft) {
    void (*const mutators[])(fuzz_draft *) = {mutate_kept, mutate_customized, mutate_mix_lists};
    size_t which = below(HC_COUNT(mutators));
    mutate_text_at(draft, which, mutators[which]);
}

const fuzz_target fuzz_dump = {"dump", run_dump, mutate_dump},
                  fuzz_precision = {"precision", run_precision, mutate_precision};
