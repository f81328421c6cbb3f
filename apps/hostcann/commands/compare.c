/* Runs an ONNX model in its own precision and in float16, and shows where they part. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "command.h"
#include "graph/compile.h"
#include "graph/onnx/onnx.h"
#include "graph/precision.h"
#include "trial.h"

#define COMPARE_USAGE "hostcann compare MODEL.onnx [--input NAME=FILE.npy]... [--tolerance SHARE]"

static const char help[] =
    "usage: " COMPARE_USAGE "\n"
    "\n"
    "Runs a model in its own precision and as --precision_mode=force_fp16 would. Prints each "
    "node's\n"
    "error, and names the first that overflows or drifts.\n"
    "\n"
    "  --input NAME=FILE.npy  one for each input; any that is missing is made up\n"
    "  --tolerance SHARE      the error that counts as drift, over the node's largest value "
    "(0.01)\n"
    "\n"
    "example: hostcann compare resnet50.onnx --input pixel_values=dog.npy\n";

enum { LARGEST_HALF = 65504 };

static hc_status build_comparison(const char *path, hc_om_image **image) {
    hc_compile_options options = {.frees_shapes = true};
    hc_graph *source = NULL, *both = NULL, *compiled = NULL;
    hc_status status = hc_onnx_import(path, &options, &source);
    if (status == HC_OK) status = hc_graph_compare_precisions(source, &both);
    if (status == HC_OK) status = hc_compile(both, &options, &compiled);
    if (status == HC_OK) status = hc_om_write(&compiled, 1, false, image);
    hc_release(compiled);
    hc_release(both);
    hc_release(source);
    hc_compile_options_clear(&options);
    return status;
}

static hc_drift drift_of(const trial *t, size_t index) {
    hc_drift drift;
    memcpy(&drift, trial_output(t, index).data, sizeof drift);
    return drift;
}

static double share_of(hc_drift drift) {
    return drift.error > 0 ? drift.error / (double)drift.scale : 0;
}

static void report(const trial *t, double tolerance) {
    const hc_port *nodes = t->model->signature->ports[HC_OUTPUTS];
    size_t count = t->results->count, overflow = count, drifter = count;
    printf("%10s %10s %10s  %-9s %s\n", "largest", "error", "relative", "", "node");
    for (size_t i = 0; i < count; i++) {
        hc_drift d = drift_of(t, i);
        bool reshaped = d.error < 0;
        bool overflows = d.overflows > 0;
        bool drifts = reshaped || share_of(d) > tolerance;
        if (reshaped)
            printf("%32s  %-9s %s\n", "another shape", "drift", HC_PRINTABLE(nodes[i].name));
        else
            printf("%10.3g %10.3g %10.3g  %-9s %s\n", d.peak, d.error, share_of(d),
                   overflows ? "overflow"
                   : drifts  ? "drift"
                             : "",
                   HC_PRINTABLE(nodes[i].name));
        if (overflows)
            overflow = HC_MIN(overflow, i);
        else if (drifts)
            drifter = HC_MIN(drifter, i);
    }
    putchar('\n');
    if (drifter < overflow)
        printf("First to drift by more than %g of its largest value: %s\n", tolerance,
               HC_PRINTABLE(nodes[drifter].name));
    if (overflow < count) {
        hc_drift d = drift_of(t, overflow);
        printf("First to overflow: %s\n%.0f of its values become infinite or NaN. ",
               HC_PRINTABLE(nodes[overflow].name), d.overflows);
        if (d.peak > LARGEST_HALF)
            printf("They reach %g, and float16 ends at %d.\n", d.peak, LARGEST_HALF);
        else
            printf("A weight or input of its is past %d, or has been rounded to 0.\n",
                   LARGEST_HALF);
    }
    if (HC_MIN(drifter, overflow) == count)
        printf("Every node stays finite, and within %g of its largest value.\n", tolerance);
}

static hc_status compare(trial *t, const char *path, double tolerance) {
    hc_om_image *image = NULL;
    hc_om *om = NULL;
    hc_status status = build_comparison(path, &image);
    if (status == HC_OK) status = hc_om_open_memory(image->data, image->size, &om);
    if (status == HC_OK) status = trial_prepare(t, om);
    hc_release(om);
    hc_release(image);
    HC_TRY(status);
    HC_TRY(trial_execute(t));
    report(t, tolerance);
    return HC_OK;
}

static int compare_main(int argc, char **argv) {
    static const struct option options[] = {{"input", required_argument, NULL, 'i'},
                                            {"tolerance", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    trial t = {0};
    double tolerance = 0.01;
    bool understood = true, wants_help = false;
    hc_status status = HC_OK;
    for (int option; (option = getopt_long(argc, argv, "i:t:h", options, NULL)) != -1;) {
        char *end = optarg;
        if (option == 'i' && status == HC_OK) status = HC_PUSH(&t.assignments, optarg);
        if (option == 't') tolerance = strtod(optarg, &end);
        wants_help |= option == 'h';
        understood &=
            option != '?' && (option != 't' || (end != optarg && !*end && tolerance >= 0));
    }
    if (wants_help || !understood || optind + 1 != argc) {
        hc_free(t.assignments.items);
        fputs(help, wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : USAGE_ERROR;
    }
    return trial_finish(&t, "compare",
                        status == HC_OK ? compare(&t, argv[optind], tolerance) : status);
}

const subcommand compare_command = {"compare", COMPARE_USAGE,
                                    "Shows where float16 would overflow or drift in a model.", help,
                                    compare_main};
