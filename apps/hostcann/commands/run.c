/* Runs and times an .om file. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/sync.h"
#include "base/text.h"
#include "command.h"
#include "model/npy.h"
#include "model/runner.h"

#define USAGE "hostcann run MODEL.om [--input NAME=FILE]... [--output DIR] [--runs N]"

static const char help[] =
    "usage: " USAGE "\n"
    "\n"
    "Runs a model on this CPU and times it. The times say nothing about an NPU.\n"
    "\n"
    "  --input NAME=FILE      a .npy file, or raw data of the input's type and size;\n"
    "                         an input that is not given is made up\n"
    "  --output DIR           saves each output as DIR/NAME.npy\n"
    "  --runs N               how many runs to time after the first (default: about a second's "
    "worth)\n"
    "\n"
    "example: hostcann run resnet50.om --input pixel_values=dog.npy --output results\n";

enum { USUAL_RUNS = 20, MOST_RUNS = 1000000, LONGEST_FILE_STEM = 240 };

typedef struct request {
    const char *model, *folder;
    long runs;
    bool stops_after_a_second;
} request;

static double milliseconds(int64_t time) {
    return (double)time / (double)HC_MILLISECOND;
}

static int by_time(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;
    return (a > b) - (a < b);
}

static hc_status time_run(runner *r, int64_t *taken) {
    int64_t start = hc_now();
    hc_status status = runner_execute(r);
    *taken = hc_now() - start;
    return status;
}

static hc_status time_more_runs(runner *r, const request *asked) {
    if (asked->runs == 0) return HC_OK;
    int64_t *times = hc_alloc_array((size_t)asked->runs, sizeof *times);
    if (!times) return HC_NO_MEMORY;

    int64_t deadline = asked->stops_after_a_second ? hc_now() + HC_SECOND : HC_NEVER;
    size_t count = 0;
    hc_status status;
    do {
        status = time_run(r, &times[count++]);
    } while (status == HC_OK && count < (size_t)asked->runs && hc_now() < deadline);

    if (status == HC_OK) {
        qsort(times, count, sizeof *times, by_time);
        printf("%zu more runs: median %.3f ms, from %.3f to %.3f ms, on this CPU\n", count,
               milliseconds(times[count / 2]), milliseconds(times[0]),
               milliseconds(times[count - 1]));
    }
    hc_free(times);
    return status;
}

/* An output's name, in whatever script, without the punctuation that paths and shells mind. */
static void make_stem(const runner *r, size_t index, char stem[LONGEST_FILE_STEM]) {
    hc_text_escape(runner_output_name(r, index), stem, LONGEST_FILE_STEM);
    for (char *c = stem; *c; c++)
        if (isascii(*c) && !isalnum(*c) && *c != '.' && *c != '-') *c = '_';
}

/* Of the outputs that have one stem, it goes to the first whose very name it is, or else to the
 * first. */
static size_t owner_of(const runner *r, const char *stem) {
    size_t first = SIZE_MAX;
    for (size_t i = 0; i < r->output_count; i++) {
        char other[LONGEST_FILE_STEM];
        if (strcmp(runner_output_name(r, i), stem) == 0) return i;
        make_stem(r, i, other);
        if (strcmp(other, stem) == 0) first = HC_MIN(first, i);
    }
    return first;
}

/* The others get their index after a tilde, which no stem has. */
static void choose_path(const runner *r, size_t index, const char *folder, char *path,
                        size_t size) {
    char stem[LONGEST_FILE_STEM];
    make_stem(r, index, stem);
    if (owner_of(r, stem) == index)
        snprintf(path, size, "%s/%s.npy", folder, stem);
    else
        snprintf(path, size, "%s/%s~%zu.npy", folder, stem, index);
}

static hc_status save_output(const runner *r, size_t index, const hcValueInfo *info,
                             const char *folder) {
    char path[2 * PATH_MAX];
    choose_path(r, index, folder, path, sizeof path);
    HC_REQUIRE(hc_make_folders(folder), HC_CANNOT_WRITE, "cannot write %s: %s", path,
               strerror(errno));

    array output;
    HC_TRY(array_create(info, &output));
    hc_status status = runner_download(r, index, output.data, array_bytes(info));
    if (status == HC_OK && info->type == ACL_BF16) /* which NumPy lacks */
        status = array_convert(&output, ACL_FLOAT);
    if (status == HC_OK) status = npy_write(path, &output);
    array_destroy(&output);

    if (status == HC_OK) printf("  saved as %s\n", HC_PRINTABLE(path));
    return status;
}

static hc_status run(runner *r, const request *asked) {
    int64_t start = hc_now();
    HC_TRY(runner_load_file(r, asked->model));
    int64_t load_time = hc_now() - start, first_time;
    HC_TRY(time_run(r, &first_time));

    for (size_t i = 0; i < r->output_count; i++) {
        hcValueInfo info;
        HC_TRY(runner_describe_output(r, i, &info));
        printf("output \"%s\": %s %s\n", HC_PRINTABLE(runner_output_name(r, i)),
               element_type_of(info.type)->name, format_shape(&info).text);
        if (asked->folder) HC_TRY(save_output(r, i, &info, asked->folder));
    }

    printf("load: %.3f ms\nfirst run: %.3f ms\n", milliseconds(load_time),
           milliseconds(first_time));
    return time_more_runs(r, asked);
}

static int run_main(int argc, char **argv) {
    static const struct option options[] = {{"input", required_argument, NULL, 'i'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"runs", required_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    static runner r;
    request asked = {.runs = USUAL_RUNS, .stops_after_a_second = true};
    for (int option; (option = getopt_long(argc, argv, "i:o:n:h", options, NULL)) != -1;) {
        switch (option) {
        case 'i':
            if (HC_PUSH(&r.input_arguments, optarg) != HC_OK)
                return runner_finish(&r, "run", HC_NO_MEMORY);
            break;
        case 'o':
            if (!*optarg) return refuse_usage(help);
            asked.folder = optarg;
            break;
        case 'n':
            if (!parse_integer(optarg, 0, MOST_RUNS, &asked.runs)) return refuse_usage(help);
            asked.stops_after_a_second = false;
            break;
        case 'h': return show_help(help);
        default: return refuse_usage(help);
        }
    }
    if (optind + 1 != argc) return refuse_usage(help);

    asked.model = argv[optind];
    return runner_finish(&r, "run", run(&r, &asked));
}

const subcommand run_command = {
    .name = "run",
    .usage = USAGE,
    .purpose = "Runs and times a model.",
    .help = help,
    .main = run_main,
};
