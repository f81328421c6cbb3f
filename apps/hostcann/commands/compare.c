/* Runs an ONNX model in its own precision and in float16, and shows where they part. */
#include <getopt.h>
#include <math.h>
#include <stdio.h>

#include "base/text.h"
#include "command.h"
#include "hostcann/model.h"
#include "model/runner.h"

#define USAGE "hostcann compare MODEL.onnx [--input NAME=FILE.npy]... [--tolerance SHARE]"

static const char help[] =
    "usage: " USAGE "\n"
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

typedef enum verdict { CLOSE, DRIFTS, OVERFLOWS } verdict;

/* Prints the node's row. */
static verdict judge(const char *node, hcDrift drift, double tolerance) {
    static const char *const labels[] = {
        [CLOSE] = "", [DRIFTS] = "drift", [OVERFLOWS] = "overflow"};
    bool has_another_shape = drift.error < 0;
    if (has_another_shape) {
        printf("%32s  %-9s %s\n", "another shape", labels[DRIFTS], HC_PRINTABLE(node));
        return DRIFTS;
    }

    double relative = drift.error > 0 ? drift.error / (double)drift.scale : 0;
    verdict result = CLOSE;
    if (drift.overflows > 0)
        result = OVERFLOWS;
    else if (relative > tolerance)
        result = DRIFTS;
    printf("%10.3g %10.3g %10.3g  %-9s %s\n", drift.peak, drift.error, relative, labels[result],
           HC_PRINTABLE(node));
    return result;
}

static void explain_overflow(const char *node, hcDrift drift) {
    printf("First to overflow: %s\n%.0f of its values become infinite or NaN. ", HC_PRINTABLE(node),
           drift.overflows);
    if (drift.peak > LARGEST_HALF)
        printf("They reach %g, and float16 ends at %d.\n", drift.peak, LARGEST_HALF);
    else
        printf("A weight or input of its is past %d, or has been rounded to 0.\n", LARGEST_HALF);
}

static hc_status report(const runner *r, double tolerance) {
    const char *first_to_drift = NULL, *first_to_overflow = NULL;
    hcDrift overflow = {0};
    printf("%10s %10s %10s  %-9s %s\n", "largest", "error", "relative", "", "node");
    for (size_t i = 0; i < r->output_count; i++) {
        const char *node = runner_output_name(r, i);
        hcDrift drift;
        HC_TRY(runner_download(r, i, &drift, sizeof drift));
        verdict result = judge(node, drift, tolerance);

        if (first_to_overflow) continue; /* whatever follows may be its doing */
        if (result == DRIFTS && !first_to_drift) first_to_drift = node;
        if (result == OVERFLOWS) {
            first_to_overflow = node;
            overflow = drift;
        }
    }

    putchar('\n');
    if (first_to_drift)
        printf("First to drift by more than %g of its largest value: %s\n", tolerance,
               HC_PRINTABLE(first_to_drift));
    if (first_to_overflow) explain_overflow(first_to_overflow, overflow);
    if (!first_to_drift && !first_to_overflow)
        printf("Every node stays finite, and within %g of its largest value.\n", tolerance);
    return HC_OK;
}

static hc_status compare(runner *r, const char *path, double tolerance) {
    hcModelImage image;
    ACL_TRY(hcModelConvertOnnxForDrift(path, &image));
    hc_status status = runner_load_image(r, image);
    hcModelDestroy(image);
    HC_TRY(status);

    HC_TRY(runner_execute(r));
    return report(r, tolerance);
}

static int compare_main(int argc, char **argv) {
    static const struct option options[] = {{"input", required_argument, NULL, 'i'},
                                            {"tolerance", required_argument, NULL, 't'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static runner r;
    double tolerance = 0.01;
    for (int option; (option = getopt_long(argc, argv, "i:t:h", options, NULL)) != -1;) {
        switch (option) {
        case 'i':
            if (HC_PUSH(&r.input_arguments, optarg) != HC_OK)
                return runner_finish(&r, "compare", HC_NO_MEMORY);
            break;
        case 't':
            if (!parse_real(optarg, 0, INFINITY, &tolerance)) return refuse_usage(help);
            break;
        case 'h': return show_help(help);
        default: return refuse_usage(help);
        }
    }
    if (optind + 1 != argc) return refuse_usage(help);

    return runner_finish(&r, "compare", compare(&r, argv[optind], tolerance));
}

const subcommand compare_command = {
    .name = "compare",
    .usage = USAGE,
    .purpose = "Shows where float16 would overflow or drift in a model.",
    .help = help,
    .main = compare_main,
};
