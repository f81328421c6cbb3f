/* atc's arguments, and AIPP files. Both take the arguments, one to a line, an AIPP file and an ONNX
 * model, with a zero byte between them. They differ in the part that is mutated. */
#include <string.h>

#include "atc/flags.h"
#include "base/log.h"
#include "base/settings.h"
#include "model.h"
#include "mutate/mutate.h"
#include "ops/operators.h"
#include "sandbox.h"

enum { MOST_ARGUMENTS = 64 };

static void run(fuzz_input input) {
    fuzz_input lines = fuzz_take_text(&input);
    char *text = strndup((const char *)lines.data, lines.size), *argv[MOST_ARGUMENTS] = {"atc"};
    int argc = 1;
    for (char *rest = text; rest && argc < MOST_ARGUMENTS - 1;) argv[argc++] = strsep(&rest, "\n");
    sandbox_write("aipp.cfg", fuzz_take_text(&input));

    atc_request request = {0};
    bool parsed = fuzz_ok(atc_parse(argc, argv, &request));
    hc_log_set_level(HC_LOG_OFF);
    if (parsed && request.model) model_convert_and_run(input, &request.options);
    hc_compile_options_clear(&request.options);
    free(text);
}

static void mutate_arguments(fuzz_draft *draft) {
    static const char values[] =
        "true false 0 1 3 6 ND NCDHW force_fp16 fp16 all folding,views FP16 input0 input0:-2 "
        "input0:1~4,3,-1,-1 input0:[-1,3,8,8] input0:-1,-1 1,2,4 8,8;4,6 1,1;2,2 Conv0:0 "
        "Conv0:0:INT8 "
        "Ascend910B3 aipp.cfg";
    size_t count = 0;
    while (hc_compile_option_name(count)) count++;
    char line[256];
    snprintf(line, sizeof line, "\n--%s=%s", hc_compile_option_name(below(count)),
             any_word(values).text);
    mutate_text(draft, line, draft->size);
}

static void mutate_settings(fuzz_draft *draft) {
    static const char values[] = "true true false 0 1 2 4 8 static YUV420SP_U8 RGB888_U8 "
                                 "XRGB8888_U8 YUV400_U8 \"input0\"";
    word name = any_word(hc_op_Aipp.attributes);
    const uint8_t *brace = memchr(draft->data, '}', draft->size);
    char line[256];
    snprintf(line, sizeof line, " %.*s: %s\n", (int)strcspn(name.text, ":"), name.text,
             any_word(values).text);
    mutate_text(draft, line, brace ? (size_t)(brace - draft->data) : 0);
}

static void mutate_atc(fuzz_draft *draft) {
    mutate_text_at(draft, 0, mutate_arguments);
}

static void mutate_aipp(fuzz_draft *draft) {
    mutate_text_at(draft, 1, mutate_settings);
}

const fuzz_target fuzz_atc = {"atc", run, mutate_atc}, fuzz_aipp = {"aipp", run, mutate_aipp};
