#include "flags.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"
#include "side_files.h"

const char atc_usage[] =
    "Converts an ONNX model to an .om file that hostcann's AscendCL runs.\n"
    "\n"
    "usage: atc --framework=5 --model=FILE --output=NAME --soc_version=CHIP [flags]\n"
    "\n"
    "  --framework=5            ONNX, the one framework supported\n"
    "  --model=FILE             the model; any external data lies beside it\n"
    "  --output=NAME            writes NAME.om or, if shapes are free, NAME_linux_ARCH.om\n"
    "  --soc_version=CHIP       such as Ascend910B3; HOSTCANN_SOC, if set, must agree\n"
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
    "  --precision_mode=allow_mix_precision, --precision_mode_v2=mixed_float16\n"
    "                           round only around products; --modify_mixlist=FILE changes where\n"
    "  --keep_dtype=FILE        nodes, one on each line, that keep the model's own types\n"
    "  --customize_dtypes=FILE  lines of NODE::InputDtype:float16,OutputDtype:float32\n"
    "  --enable_single_stream=false  run independent branches on several streams\n"
    "  --disable_optimizations=all   or some of folding, patterns, fusion, views, layouts,\n"
    "                           packing, in_place, reuse, kernels, winograd, attention,\n"
    "                           narrowing and integers\n"
    "\n"
    "Other modes\n"
    "  --mode=1 --om=FILE --json=FILE  write an .om, or ONNX with --framework=5, as JSON\n"
    "  --mode=3 [--check_report=FILE]  only check that --model converts\n"
    "  --mode=6 --om=FILE              describe an .om\n"
    "  --singleop=FILE --output=FOLDER --soc_version=CHIP\n"
    "                           make a model of each operator in a JSON list, for aclopExecuteV2\n"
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
    OWN_COUNT
};
enum { MOST_FLAGS = 128, LONGEST_FLAG = 64 };

static const char *const own_flags[OWN_COUNT] = {
    [MODE] = "mode",
    [FRAMEWORK] = "framework",
    [MODEL] = "model",
    [OUTPUT] = "output",
    [OM] = "om",
    [JSON] = "json",
    [CHECK_REPORT] = "check_report",
    [HOST_OS] = "host_env_os",
    [HOST_CPU] = "host_env_cpu",
    [LOG] = "log",
    [SINGLE_OP] = "singleop",
};

/* None of these changes what a model computes here. */
static const char *const tuning_flags[] = {"ac_parallel_enable",
                                           "aicore_num",
                                           "allow_hf32",
                                           "atomic_clean_policy",
                                           "auto_tune_mode",
                                           "buffer_optimize",
                                           "compress_weight_conf",
                                           "core_type",
                                           "debug_dir",
                                           "deterministic",
                                           "display_model_info",
                                           "dump_mode",
                                           "enable_compress_weight",
                                           "enable_graph_parallel",
                                           "enable_scope_fusion_passes",
                                           "enable_small_channel",
                                           "export_compile_stat",
                                           "external_weight",
                                           "fusion_switch_file",
                                           "mdl_bank_path",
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
                                           "sparsity",
                                           "status_check",
                                           "tiling_schedule_optimize",
                                           "virtual_type",
                                           "weight"};

/* Flags are numbered: our own, the tuning flags, then the compile options. */
enum { FIRST_TUNING = OWN_COUNT, FIRST_OPTION = FIRST_TUNING + HC_COUNT(tuning_flags) };

/* NULL past the last. */
static const char *flag_name(size_t flag) {
    assert(flag < MOST_FLAGS);
    if (flag < FIRST_TUNING) return own_flags[flag];
    if (flag < FIRST_OPTION) return tuning_flags[flag - FIRST_TUNING];
    return hc_compile_option_name(flag - FIRST_OPTION);
}

/* Levenshtein's, with one row of the table. */
static size_t edit_distance(const char *a, const char *b) {
    size_t row[LONGEST_FLAG + 1], length = strlen(b);
    assert(length <= LONGEST_FLAG);
    for (size_t j = 0; j <= length; j++) row[j] = j;

    for (; *a; a++) {
        size_t diagonal = row[0]++;
        for (size_t j = 1; j <= length; j++) {
            size_t by_replacing = *a == b[j - 1] ? diagonal : diagonal + 1;
            size_t by_adding_or_removing = HC_MIN(row[j], row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = HC_MIN(by_replacing, by_adding_or_removing);
        }
    }
    return row[length];
}

/* NULL if none is near. */
static const char *nearest_flag(const char *name) {
    size_t length = strlen(name), least = 2 + length / 4;
    const char *nearest = NULL, *candidate;
    for (size_t flag = 0; (candidate = flag_name(flag)); flag++) {
        bool is_abbreviation = length > 3 && strncmp(name, candidate, length) == 0;
        size_t distance = is_abbreviation ? 1 : edit_distance(name, candidate);
        if (distance >= least) continue;
        least = distance;
        nearest = candidate;
    }
    return nearest;
}

/* Whether exactly one flag begins with the name. */
static bool completes_uniquely(const char *name, size_t *flag) {
    int count = 0;
    for (size_t f = 0; *name && flag_name(f); f++) {
        if (strncmp(name, flag_name(f), strlen(name)) != 0) continue;
        *flag = f;
        count++;
    }
    return count == 1;
}

/* A dash within the name stands for an underscore. Published recipes also cut names short. */
static hc_status find_flag(const char *text, int length, size_t *flag) {
    char name[LONGEST_FLAG];
    snprintf(name, sizeof name, "%.*s", length, text);
    for (char *c = name; *c; c++)
        if (*c == '-') *c = '_';

    for (*flag = 0; flag_name(*flag); ++*flag)
        if (strcmp(name, flag_name(*flag)) == 0) return HC_OK;
    if (completes_uniquely(name, flag)) return HC_OK;

    const char *nearest = nearest_flag(name);
    HC_REQUIRE(nearest, HC_INVALID, "--%.*s is not a flag that this atc has; see atc --help",
               length, text);
    return hc_fail(HC_INVALID, "--%.*s is not a flag that this atc has; did you mean --%s?", length,
                   text, nearest);
}

/* A later flag may replace an earlier one that says where files are, or which chip is meant. Those
 * that decide what the model takes, gives and computes may not contradict themselves. */
static bool may_be_replaced(size_t flag) {
    return flag < FIRST_OPTION || strcmp(flag_name(flag), "soc_version") == 0;
}

static hc_status collect(int argc, char **argv, atc_request *request, const char **values) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *name = argument + strspn(argument, "-");
        HC_REQUIRE(name > argument, HC_INVALID, "\"%s\" is not a flag; see atc --help", argument);
        request->wants_help = strcmp(name, "help") == 0 || strcmp(name, "h") == 0;
        request->wants_version = strcmp(name, "version") == 0;
        if (request->wants_help || request->wants_version) break;

        size_t length = strcspn(name, "="), f;
        HC_TRY(find_flag(name, (int)length, &f));
        bool has_equals = name[length] == '=';
        bool value_follows = i + 1 < argc && strncmp(argv[i + 1], "--", 2) != 0;
        HC_REQUIRE(has_equals || value_follows, HC_INVALID, "%s needs a value", argument);
        bool has_stray_space =
            has_equals && !name[length + 1] && i + 1 < argc && *argv[i + 1] != '-';
        const char *value = has_equals && !has_stray_space ? name + length + 1 : argv[++i];

        HC_REQUIRE(!values[f] || strcmp(values[f], value) == 0 || may_be_replaced(f), HC_INVALID,
                   "--%s is given twice, as \"%.200s\" and as \"%.200s\"; give it once",
                   flag_name(f), values[f], value);
        values[f] = *value ? value : NULL;
    }
    return HC_OK;
}

static const char *advice_for_framework(const char *value) {
    if (strcmp(value, "0") == 0)
        return "Caffe is not supported; convert the model to ONNX first, as with caffe2onnx, and "
               "pass --framework=5";
    if (strcmp(value, "1") == 0)
        return "MindSpore is not supported; export ONNX with mindspore.export(..., "
               "file_format=\"ONNX\"), and pass --framework=5";
    if (strcmp(value, "3") == 0)
        return "TensorFlow is not supported; convert the model to ONNX with python -m "
               "tf2onnx.convert, and pass --framework=5";
    return "only 5 (ONNX) is supported";
}

static hc_status check_framework(hc_compile_options *options, const char *value) {
    HC_REQUIRE_CODED(options, strcmp(value, "5") == 0, "E10007", "--framework is \"%s\": %s", value,
                     advice_for_framework(value));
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
    static const bool is_required[][OWN_COUNT] = {
        [ATC_CONVERT] = {[FRAMEWORK] = true, [MODEL] = true, [OUTPUT] = true},
        [ATC_TO_JSON] = {[OM] = true, [JSON] = true},
        [ATC_CHECK] = {[FRAMEWORK] = true, [MODEL] = true},
        [ATC_DESCRIBE] = {[OM] = true},
    };
    for (int f = 0; f < OWN_COUNT; f++)
        HC_REQUIRE_CODED(&request->options, values[f] || !is_required[request->mode][f], "E10004",
                         "--%s is required; see atc --help", own_flags[f]);

    HC_REQUIRE_CODED(&request->options, request->options.soc || request->mode != ATC_CONVERT,
                     "E10004", "--soc_version is required; see atc --help");
    return HC_OK;
}

static bool suits_single_operators(size_t flag) {
    if (flag < FIRST_TUNING) return flag == SINGLE_OP || flag == OUTPUT || flag == LOG;
    return flag < FIRST_OPTION || strcmp(flag_name(flag), "soc_version") == 0;
}

static hc_status apply_single_operators(atc_request *request, const char *const *values) {
    for (size_t flag = 0; flag_name(flag); flag++)
        HC_REQUIRE(!values[flag] || suits_single_operators(flag), HC_INVALID,
                   "--%s cannot go with --singleop", flag_name(flag));
    HC_REQUIRE_CODED(&request->options, values[OUTPUT] && request->options.soc, "E10004",
                     "--singleop needs --output and --soc_version; see atc --help");

    request->operator_list = values[SINGLE_OP];
    request->output = values[OUTPUT];
    return HC_OK;
}

static hc_status apply_own(atc_request *request, const char *const *values) {
    const char *mode = values[MODE] ? values[MODE] : "0";
    HC_REQUIRE(!mode[1] && strchr("0136", *mode), HC_INVALID,
               "--mode is \"%s\": it must be 0, 1, 3 or 6", mode);
    request->mode = (atc_mode)(*mode - '0');

    if (values[LOG]) HC_TRY(set_log(values[LOG]));
    if (values[SINGLE_OP]) return apply_single_operators(request, values);

    if (values[FRAMEWORK]) HC_TRY(check_framework(&request->options, values[FRAMEWORK]));
    HC_TRY(check_required(request, values));

    HC_REQUIRE(!values[JSON] || request->mode == ATC_TO_JSON, HC_INVALID,
               "--json contradicts --mode=%s: only --mode=1 writes that file", mode);
    HC_REQUIRE(!values[OUTPUT] || values[OUTPUT][strlen(values[OUTPUT]) - 1] != '/', HC_INVALID,
               "--output must end with a file name");
    for (int f = HOST_OS; f <= HOST_CPU; f++)
        HC_REQUIRE(!values[f] || !strchr(values[f], '/'), HC_INVALID, "--%s is \"%s\"",
                   own_flags[f], values[f]);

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
    for (size_t f = FIRST_TUNING; flag_name(f); f++) {
        if (!values[f]) continue;
        if (f < FIRST_OPTION)
            hc_compile_note(options, "--%s has no effect on a CPU", flag_name(f));
        else
            HC_TRY(hc_compile_option(options, flag_name(f), values[f]));
    }

    HC_TRY(apply_own(request, values));
    for (size_t f = FIRST_TUNING; f < FIRST_OPTION; f++)
        if (values[f]) HC_TRY(atc_check_side_file(flag_name(f), values[f]));
    HC_REQUIRE(options->input_format != ACL_FORMAT_NHWC, HC_INVALID,
               "--input_format for ONNX must be NCHW, NCDHW or ND");
    if (request->mode != ATC_CONVERT) options->frees_shapes = true;
    return HC_OK;
}
