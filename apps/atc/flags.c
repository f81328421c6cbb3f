#include "flags.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"

const char atc_usage[] =
    "Converts an ONNX model to an .om file that hostcann's AscendCL runs.\n"
    "\n"
    "usage: atc --framework=5 --model=FILE --output=NAME --soc_version=CHIP [flags]\n"
    "\n"
    "  --framework=5            ONNX, the one framework supported\n"
    "  --model=FILE             the model; any external data lies beside it\n"
    "  --output=NAME            writes NAME.om\n"
    "  --soc_version=CHIP       such as Ascend910B3; the result loads on any emulated chip\n"
    "\n"
    "Shapes\n"
    "  --input_shape=SHAPES     \"a:1,3,224,224;b:4\"; -1 is any size, and 1~8 a range\n"
    "  --input_shape_range=SHAPES  \"a:[1~8,3,-1]\", the older spelling\n"
    "  --free_shapes=true       what the model leaves open needs no --input_shape\n"
    "  --dynamic_batch_size=1,2,4  gears for the -1s: batch sizes,\n"
    "  --dynamic_image_size=\"224,224;448,448\"  heights and widths,\n"
    "  --dynamic_dims=\"1,64;2,128\"  or a number for each -1 in turn\n"
    "\n"
    "Inputs and outputs\n"
    "  --input_format=FORMAT    NCHW (default), NCDHW or ND; a label that moves no data\n"
    "  --input_fp16_nodes=\"a;b\" these inputs are given as float16\n"
    "  --insert_op_conf=FILE    static AIPP: the input becomes a raw image\n"
    "  --out_nodes=\"node:0;tensor\"  cut the model at these results\n"
    "  --output_type=TYPE       FP32, FP16, UINT8 ..., or for each output \"node:0:FP16;...\"\n"
    "\n"
    "Computing\n"
    "  --precision_mode=force_fp16, --precision_mode_v2=fp16\n"
    "                           round weights and results to float16; see hostcann compare\n"
    "  --enable_single_stream=false  run independent branches on several streams\n"
    "  --disable_optimizations=all   or some of folding, patterns, fusion, views, layouts,\n"
    "                           packing, in_place, reuse, kernels, winograd, attention\n"
    "                           and narrowing\n"
    "\n"
    "Other modes\n"
    "  --mode=1 --om=FILE --json=FILE  write an .om, or ONNX with --framework=5, as JSON\n"
    "  --mode=3 [--check_report=FILE]  only check that --model converts\n"
    "  --mode=6 --om=FILE              describe an .om\n"
    "  --log=LEVEL              debug, info, warning, error or null (default)\n"
    "  --help, --version\n"
    "\n"
    "Flags that only tune an NPU are accepted with a note.\n"
    "\n"
    "example: atc --framework=5 --model=resnet50.onnx --output=resnet50 \\\n"
    "             --soc_version=Ascend910B3 --input_shape=pixel_values:1,3,224,224\n";

enum {
    MODE,
    FRAMEWORK,
    MODEL,
    OUTPUT,
    OM,
    JSON,
    CHECK_REPORT,
    HOST_OS,
    HOST_CPU,
    LOG,
    SINGLE_OP,
    KEEP_DTYPE,
    CUSTOM_DTYPES,
    OWN_COUNT
};
enum { MOST_FLAGS = 128, LONGEST_FLAG = 64 };

static const char *const own_flags[OWN_COUNT] = {
    "mode",     "framework",    "model",           "output",       "om",
    "json",     "check_report", "host_env_os",     "host_env_cpu", "log",
    "singleop", "keep_dtype",   "customize_dtypes"};

/* None of these changes what a model computes here. */
static const char *const tuning_flags[] = {"ac_parallel_enable",
                                           "aicore_num",
                                           "allow_hf32",
                                           "atomic_clean_policy",
                                           "auto_tune_mode",
                                           "buffer_optimize",
                                           "core_type",
                                           "debug_dir",
                                           "deterministic",
                                           "display_model_info",
                                           "dump_mode",
                                           "enable_graph_parallel",
                                           "enable_scope_fusion_passes",
                                           "enable_small_channel",
                                           "export_compile_stat",
                                           "external_weight",
                                           "fusion_switch_file",
                                           "mdl_bank_path",
                                           "modify_mixlist",
                                           "oo_constant_folding",
                                           "oo_dead_code_elimination",
                                           "oo_level",
                                           "op_bank_path",
                                           "op_compiler_cache_dir",
                                           "op_compiler_cache_mode",
                                           "op_debug_config",
                                           "op_debug_level",
                                           "op_precision_mode",
                                           "op_select_implmode",
                                           "optypelist_for_implmode",
                                           "save_original_model",
                                           "shape_generalized_build_mode",
                                           "status_check",
                                           "tiling_schedule_optimize",
                                           "virtual_type",
                                           "weight"};

/* Our own flags, the tuning flags, then the compile options. NULL past the last. */
static const char *flag_name(size_t index) {
    if (index < OWN_COUNT) return own_flags[index];
    index -= OWN_COUNT;
    return index < HC_COUNT(tuning_flags) ? tuning_flags[index]
                                          : hc_compile_option_name(index - HC_COUNT(tuning_flags));
}

static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_FLAG + 1], length = strlen(b);
    for (size_t j = 0; j <= length; j++) row[j] = j;
    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t best = HC_MIN(HC_MIN(row[j], row[j - 1]) + 1, diagonal + (*a != b[j - 1]));
            diagonal = row[j];
            row[j] = best;
        }
    }
    return row[length];
}

static hc_status find_flag(const char *text, size_t length, size_t *index) {
    char name[LONGEST_FLAG] = "";
    for (size_t i = 0; i < HC_MIN(length, sizeof name - 1); i++)
        name[i] = (char)(text[i] == '-' ? '_' : text[i]);
    const char *nearest = NULL, *candidate;
    size_t least = 2 + length / 4;
    for (*index = 0; (candidate = flag_name(*index)); ++*index) {
        size_t distance = edit_distance(name, candidate);
        if (distance == 0) return HC_OK;
        if (length > 3 && strncmp(name, candidate, length) == 0) distance = 1;
        if (distance >= least) continue;
        least = distance;
        nearest = candidate;
    }
    return hc_fail(HC_INVALID, "--%.*s is not a flag that this atc has; %s%s%s", (int)length, text,
                   nearest ? "did you mean --" : "see atc --help", nearest ? nearest : "",
                   nearest ? "?" : "");
}

/* A later flag may replace an earlier one that says where files are, or which chip is meant. Those
 * that decide what the model takes, gives and computes may not contradict themselves. */
static bool may_be_replaced(size_t flag) {
    return flag < OWN_COUNT + HC_COUNT(tuning_flags) || strcmp(flag_name(flag), "soc_version") == 0;
}

static hc_status collect(int argc, char **argv, atc_request *request, const char **values) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *name = argument + strspn(argument, "-");
        HC_REQUIRE(name > argument, HC_INVALID, "\"%s\" is not a flag; see atc --help", argument);
        request->wants_help |= strcmp(name, "help") == 0 || strcmp(name, "h") == 0;
        request->wants_version |= strcmp(name, "version") == 0;
        if (request->wants_help || request->wants_version) break;
        size_t length = strcspn(name, "="), f;
        HC_TRY(find_flag(name, length, &f));
        HC_REQUIRE(name[length] || (i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0), HC_INVALID,
                   "%s needs a value", argument);
        const char *value = name[length] ? name + length + 1 : argv[++i];
        HC_REQUIRE(!values[f] || strcmp(values[f], value) == 0 || may_be_replaced(f), HC_INVALID,
                   "--%s is given twice, as \"%.200s\" and as \"%.200s\"; give it once",
                   flag_name(f), values[f], value);
        values[f] = *value ? value : NULL;
    }
    return HC_OK;
}

static hc_status check_framework(hc_compile_options *options, const char *value) {
    static const char *const advice[] = {
        "Caffe is not supported; convert the model to ONNX first, as with caffe2onnx, and pass "
        "--framework=5",
        "MindSpore is not supported; export ONNX with mindspore.export(..., file_format=\"ONNX\"), "
        "and pass --framework=5",
        NULL,
        "TensorFlow is not supported; convert the model to ONNX with python -m tf2onnx.convert, "
        "and pass --framework=5"};
    size_t number = value[1] ? SIZE_MAX : (size_t)(value[0] - '0');
    HC_REQUIRE_CODED(options, number == 5, "E10007", "--framework is \"%s\": %s", value,
                     number < HC_COUNT(advice) && advice[number] ? advice[number]
                                                                 : "only 5 (ONNX) is supported");
    return HC_OK;
}

static hc_status set_log(const char *value) {
    static const char *const levels[HC_LOG_OFF + 1] = {"debug", "info", "warning", "error", "null"};
    for (int level = 0; level <= HC_LOG_OFF; level++) {
        if (strcmp(value, levels[level]) != 0) continue;
        hc_log_set_level(level);
        return HC_OK;
    }
    return hc_fail(HC_INVALID, "--log is \"%s\": it must be debug, info, warning, error or null",
                   value);
}

static hc_status check_required(atc_request *request, const char *const *values) {
    static const unsigned required[] = {[ATC_CONVERT] = 1 << FRAMEWORK | 1 << MODEL | 1 << OUTPUT,
                                        [ATC_TO_JSON] = 1 << OM | 1 << JSON,
                                        [ATC_CHECK] = 1 << FRAMEWORK | 1 << MODEL,
                                        [ATC_DESCRIBE] = 1 << OM};
    for (int f = 0; f < OWN_COUNT; f++)
        HC_REQUIRE_CODED(&request->options, values[f] || !(required[request->mode] >> f & 1),
                         "E10004", "--%s is required; see atc --help", own_flags[f]);
    HC_REQUIRE_CODED(&request->options, request->options.soc || request->mode != ATC_CONVERT,
                     "E10004", "--soc_version is required; see atc --help");
    return HC_OK;
}

static hc_status apply_own(atc_request *request, const char *const *values) {
    const char *mode = values[MODE] ? values[MODE] : "0";
    HC_REQUIRE(!mode[1] && strchr("0136", *mode), HC_INVALID,
               "--mode is \"%s\": it must be 0, 1, 3 or 6", mode);
    HC_REQUIRE(!values[SINGLE_OP], HC_INVALID,
               "--singleop is not supported; call the operator through aclnn");
    request->mode = (atc_mode)(*mode - '0');
    if (values[FRAMEWORK]) HC_TRY(check_framework(&request->options, values[FRAMEWORK]));
    if (values[LOG]) HC_TRY(set_log(values[LOG]));
    HC_TRY(check_required(request, values));
    HC_REQUIRE(!values[JSON] || request->mode == ATC_TO_JSON, HC_INVALID,
               "--json contradicts --mode=%s: only --mode=1 writes that file", mode);
    HC_REQUIRE(!values[OUTPUT] || values[OUTPUT][strlen(values[OUTPUT]) - 1] != '/', HC_INVALID,
               "--output must end with a file name");
    for (int f = HOST_OS; f <= HOST_CPU; f++)
        HC_REQUIRE(!values[f] || !strchr(values[f], '/'), HC_INVALID, "--%s is \"%s\"",
                   own_flags[f], values[f]);
    for (int f = KEEP_DTYPE; f <= CUSTOM_DTYPES; f++) {
        if (!values[f]) continue;
        HC_REQUIRE(!request->options.rounds_to_half, HC_INVALID,
                   "--%s is not supported with float16 forced", own_flags[f]);
        hc_compile_note(&request->options,
                        "--%s has no effect, since the model keeps its own precision",
                        own_flags[f]);
    }
    bool om_is_onnx = request->mode == ATC_TO_JSON && values[FRAMEWORK];
    request->model = values[om_is_onnx ? OM : MODEL];
    request->om = om_is_onnx ? NULL : values[OM];
    request->output = values[OUTPUT];
    request->json = values[JSON];
    request->check_report = values[CHECK_REPORT];
    request->host_os = values[HOST_OS];
    request->host_cpu = values[HOST_CPU];
    return HC_OK;
}

hc_status atc_parse(int argc, char **argv, atc_request *request) {
    const char *values[MOST_FLAGS] = {0};
    hc_compile_options *options = &request->options;
    HC_TRY(collect(argc, argv, request, values));
    if (request->wants_help || request->wants_version) return HC_OK;
    HC_TRY(hc_settings_check());
    HC_TRY(hc_compile_option(options, "input_format", "NCHW"));
    for (size_t f = OWN_COUNT; flag_name(f); f++) {
        if (values[f] && f < OWN_COUNT + HC_COUNT(tuning_flags))
            hc_compile_note(options, "--%s has no effect on a CPU", flag_name(f));
        else if (values[f])
            HC_TRY(hc_compile_option(options, flag_name(f), values[f]));
    }
    HC_TRY(apply_own(request, values));
    HC_REQUIRE(options->input_format != ACL_FORMAT_NHWC, HC_INVALID,
               "--input_format for ONNX must be NCHW, NCDHW or ND");
    options->frees_shapes |= request->mode != ATC_CONVERT;
    return HC_OK;
}
