/* Judges each node of a model against a reference, and names where they part. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "command.h"
#include "compare/cure.h"
#include "compare/report.h"
#include "graph/compile.h"
#include "graph/om/om.h"
#include "graph/onnx/onnx.h"
#include "model/runner.h"

#define USAGE "hostcann compare MODEL [--input NAME=FILE.npy]... [--reference WHAT] [options]"

static const char help[] =
    "usage: " USAGE "\n"
    "\n"
    "Judges each node of a model against a reference, and names each overflow or drift that has a\n"
    "cause of its own. Exits with 1 if there is one. MODEL.onnx is computed as the chip would, in\n"
    "float16. MODEL.om is computed as it is here, and needs a --reference.\n"
    "\n"
    "  --input NAME=FILE.npy    one for each input; any that is missing is made up\n"
    "  --reference WHAT         onnxruntime, or FILE.onnx on ONNX Runtime, or a folder of dumps\n"
    "                           (default: the model in its own types)\n"
    "  --tolerance SHARE        the error that counts as drift, over the node's largest value "
    "(0.01)\n"
    "  --csv FILE, --html FILE  also writes the table, or a page with a plot\n"
    "  --write-keep-dtype FILE  writes the nodes that cure the model, for atc --keep_dtype=FILE\n"
    "  --precision_mode, --precision_mode_v2, --keep_dtype, --customize_dtypes, --modify_mixlist,\n"
    "  --out_nodes              as for atc\n"
    "\n"
    "example: hostcann compare t5.onnx --input input_ids=ids.npy --write-keep-dtype keep.txt\n";

typedef struct comparison {
    const char *model, *against, *csv, *html, *keep_list;
    double tolerance;
    bool has_atc_flags;
    hc_compile_options options;

    runner runner;
    hc_graph *imported; /* NULL for an .om file */
    hc_graph *source;
    HC_VECTOR(hc_tensor) inputs; /* each owns its data */
    reference reference;
    analysis analysis;
} comparison;

static bool has_extension(const char *path, const char *extension) {
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

static void print_note(void *context, const char *text) {
    (void)context;
    printf("Note: %s.\n", HC_PRINTABLE(text));
}

/* ---- The model ---- */

static hc_status load_converted(comparison *c) {
    hc_graph *compiled;
    hc_om_image *image;
    HC_TRY(hc_compile(c->imported, &c->options, &compiled));
    hc_status status = hc_om_write(&compiled, 1, false, &image);
    hc_release(compiled);
    HC_TRY(status);

    status = runner_load_memory(&c->runner, image->data, image->size);
    hc_release(image);
    return status;
}

/* The source graph rounds nothing itself, so it can serve as its own reference. */
static hc_status load_onnx(comparison *c) {
    hc_compile_options *options = &c->options;
    options->frees_shapes = true;
    if (options->precision.mode == HC_FLOAT16_ON_CHIP) options->precision.mode = HC_FLOAT16;
    HC_TRY(hc_onnx_import(c->model, options, &c->imported));
    HC_TRY(load_converted(c));

    options->only_marks_precision = true;
    options->listener.note = print_note;
    hc_status status = hc_compile_open(c->imported, options, &c->source);
    options->listener.note = NULL;
    return status;
}

static hc_status load_om(comparison *c) {
    HC_REQUIRE(c->against && strcmp(c->against, "onnxruntime") != 0, HC_INVALID,
               "an .om file needs --reference FILE.onnx, or a folder of dumps");
    HC_REQUIRE(!c->has_atc_flags && !c->keep_list, HC_INVALID,
               "atc's flags and --write-keep-dtype need the .onnx file");
    HC_TRY(runner_load_file(&c->runner, c->model));

    hc_om *om;
    HC_TRY(hc_om_open_file(c->model, &om));
    hc_status status = hc_om_read_source(om, 0, &c->source);
    hc_release(om);
    return status;
}

/* The caller frees the data. */
static hc_status download(const aclmdlDataset *dataset, size_t index, hc_tensor *t) {
    const aclTensorDesc *shape = aclmdlGetDatasetTensorDesc(dataset, index);
    HC_REQUIRE(shape, HC_INVALID, "%s", aclGetRecentErrMsg());
    int64_t dims[HC_MAX_RANK];
    size_t rank = aclGetTensorDescNumDims(shape);
    assert(rank <= HC_MAX_RANK);
    for (size_t d = 0; d < rank; d++) ACL_TRY(aclGetTensorDescDimV2(shape, d, &dims[d]));

    *t = hc_dense(aclGetTensorDescType(shape), (int)rank, dims);
    size_t size = hc_dense_bytes(t);
    t->data = hc_alloc_uninitialized(size + 1);
    if (!t->data) return HC_NO_MEMORY;
    const void *address = aclGetDataBufferAddr(aclmdlGetDatasetBuffer(dataset, index));
    if (size) ACL_TRY(aclrtMemcpy(t->data, size, address, size, ACL_MEMCPY_DEVICE_TO_HOST));
    return HC_OK;
}

static hc_status fetch_inputs(comparison *c) {
    for (size_t i = 0; i < c->source->inputs.count; i++) {
        HC_TRY(HC_PUSH(&c->inputs, HC_ABSENT));
        HC_TRY(download(c->runner.inputs, i, &c->inputs.items[i]));
    }
    return HC_OK;
}

/* ---- Judging ---- */

static hc_status get_reference(comparison *c) {
    reference *r = &c->reference;
    const hc_tensor *inputs = c->inputs.items;
    if (!c->against) return reference_evaluate(r, c->source, inputs);
    if (strcmp(c->against, "onnxruntime") == 0)
        return reference_ask_onnx_runtime(r, c->source, inputs, c->model);

    struct stat info;
    bool is_file = stat(c->against, &info) == 0 && !S_ISDIR(info.st_mode);
    return is_file ? reference_ask_onnx_runtime(r, c->source, inputs, c->against)
                   : reference_read_folder(r, c->source, c->against);
}

/* The converted model, with its fused nodes, as a program would run it. */
static hc_status judge_outputs(comparison *c) {
    if (*c->analysis.failure) return HC_OK;
    HC_TRY(runner_execute(&c->runner));

    for (size_t i = 0; i < HC_MIN(c->source->outputs.count, c->runner.output_count); i++) {
        hc_tensor actual = HC_ABSENT;
        hc_status status = download(c->runner.outputs, i, &actual);
        if (status == HC_OK)
            status = analysis_add_output(&c->analysis, &c->source->outputs.items[i], &actual);
        hc_free(actual.data);
        HC_TRY(status);
    }
    return HC_OK;
}

static hc_status judge(comparison *c) {
    analysis *a = &c->analysis;
    *a = (analysis){.graph = c->source,
                    .inputs = c->inputs.items,
                    .reference = &c->reference,
                    .rounding = c->imported ? HC_ROUND_AS_CHIP : HC_ROUND_AS_HERE,
                    .tolerance = c->tolerance};
    HC_TRY(analysis_measure(a));
    HC_REQUIRE(a->rows.count || !*a->failure, HC_INVALID, "%s", a->failure);
    HC_REQUIRE(c->source->nodes.count, HC_INVALID, "the model computes nothing from its inputs");
    HC_REQUIRE(a->rows.count, HC_INVALID, "nothing in %s is named after a node of the model",
               c->reference.title);
    HC_TRY(analysis_blame(a));
    return judge_outputs(c);
}

static hc_status write_keep_list(comparison *c) {
    cure found;
    HC_TRY(cure_find(&c->analysis, c->imported, &c->options, &found));
    HC_TRY(cure_write(&c->options.precision, c->keep_list));
    printf("%s keeps %zu more of the %zu nodes in their own types. With it, %s.\n",
           HC_PRINTABLE(c->keep_list), found.kept_count, c->source->nodes.count,
           found.is_whole ? "every node is close" : "some are still wrong");
    return HC_OK;
}

static hc_status report(comparison *c) {
    const char *const *modes = c->options.precision_modes;
    const char *mode = modes[1] ? modes[1] : modes[0];
    char title[2 * HC_MESSAGE_SIZE];
    if (c->imported)
        snprintf(title, sizeof title, "%s with %s, against %s", c->model,
                 mode ? mode : "force_fp16", c->reference.title);
    else
        snprintf(title, sizeof title, "%s, against %s", c->model, c->reference.title);

    report_print(&c->analysis, title);
    if (c->csv) HC_TRY(report_write_csv(&c->analysis, c->csv));
    if (c->html) HC_TRY(report_write_html(&c->analysis, title, c->html));
    return c->keep_list ? write_keep_list(c) : HC_OK;
}

static hc_status compare(comparison *c) {
    HC_TRY(has_extension(c->model, ".om") ? load_om(c) : load_onnx(c));
    HC_TRY(fetch_inputs(c));
    HC_TRY(get_reference(c));
    HC_TRY(judge(c));
    return report(c);
}

/* ---- The command line ---- */

/* Gives the exit status. */
static int finish(comparison *c, hc_status status) {
    bool has_found = analysis_count_causes(&c->analysis) > 0;
    analysis_clear(&c->analysis);
    reference_clear(&c->reference);
    HC_FOREACH (input, &c->inputs) hc_free(input->data);
    hc_free(c->inputs.items);
    hc_release(c->source);
    hc_release(c->imported);
    hc_compile_options_clear(&c->options);

    int exit_status = runner_finish(&c->runner, "compare", status);
    return has_found ? EXIT_FAILURE : exit_status;
}

static int compare_main(int argc, char **argv) {
    enum { ATC_FLAG = 256, CSV, HTML, KEEP_LIST };
    static const struct option options[] = {
        {"input", required_argument, NULL, 'i'},
        {"reference", required_argument, NULL, 'r'},
        {"tolerance", required_argument, NULL, 't'},
        {"csv", required_argument, NULL, CSV},
        {"html", required_argument, NULL, HTML},
        {"write-keep-dtype", required_argument, NULL, KEEP_LIST},
        {"precision_mode", required_argument, NULL, ATC_FLAG},
        {"precision_mode_v2", required_argument, NULL, ATC_FLAG},
        {"keep_dtype", required_argument, NULL, ATC_FLAG},
        {"customize_dtypes", required_argument, NULL, ATC_FLAG},
        {"modify_mixlist", required_argument, NULL, ATC_FLAG},
        {"out_nodes", required_argument, NULL, ATC_FLAG},
        {"help", no_argument, NULL, 'h'},
        {0}};
    static comparison c = {.tolerance = 0.01};
    hc_status status = HC_OK;
    for (int option, index; (option = getopt_long(argc, argv, "i:r:t:h", options, &index)) != -1;) {
        switch (option) {
        case 'i': status = HC_PUSH(&c.runner.input_arguments, optarg); break;
        case 'r': c.against = optarg; break;
        case 't':
            if (!parse_real(optarg, 0, INFINITY, &c.tolerance)) return refuse_usage(help);
            break;
        case CSV: c.csv = optarg; break;
        case HTML: c.html = optarg; break;
        case KEEP_LIST: c.keep_list = optarg; break;
        case ATC_FLAG:
            c.has_atc_flags = true;
            status = hc_compile_option(&c.options, options[index].name, optarg);
            break;
        case 'h': return show_help(help);
        default: return refuse_usage(help);
        }
        if (status != HC_OK) return finish(&c, status);
    }
    if (optind + 1 != argc) return refuse_usage(help);

    c.model = argv[optind];
    return finish(&c, compare(&c));
}

const subcommand compare_command = {
    .name = "compare",
    .usage = USAGE,
    .purpose = "Shows where a model overflows or drifts, in float16 or against a reference.",
    .help = help,
    .main = compare_main,
};
