/* Runs and times an .om file. */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "command.h"
#include "npy.h"
#include "trial.h"

#define RUN_USAGE "hostcann run MODEL.om [--input NAME=FILE.npy]... [--output DIR] [--runs N]"

static const char help[] =
    "usage: " RUN_USAGE "\n"
    "\n"
    "Runs a model on this CPU and times it. The times say nothing about an NPU.\n"
    "\n"
    "  --input NAME=FILE.npy  one for each input; any that is missing is made up\n"
    "  --output DIR           saves each output as DIR/NAME.npy\n"
    "  --runs N               how many runs to time after the first (default: about a second's "
    "worth)\n"
    "\n"
    "example: hostcann run resnet50.om --input pixel_values=dog.npy --output results\n";

enum { USUAL_RUNS = 20, MOST_RUNS = 1000000 };

typedef struct request {
    const char *model, *folder;
    long runs; /* or -1 */
} request;

static double milliseconds(int64_t time) {
    return (double)time / (double)HC_SECOND * 1e3;
}

static int by_time(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static hc_status time_run(trial *t, int64_t *taken) {
    int64_t start = hc_now();
    hc_status status = trial_execute(t);
    *taken = hc_now() - start;
    return status;
}

static hc_status time_more_runs(trial *t, long runs) {
    size_t most = runs < 0 ? USUAL_RUNS : (size_t)runs, count = 0;
    int64_t *times = hc_alloc_array(most + 1, sizeof *times), end = hc_now() + HC_SECOND;
    hc_status status = times ? HC_OK : HC_NO_MEMORY;
    while (status == HC_OK && count < most && (runs >= 0 || !count || hc_now() < end))
        status = time_run(t, &times[count++]);
    if (status == HC_OK && count) {
        qsort(times, count, sizeof *times, by_time);
        printf("%zu more runs: median %.3f ms, from %.3f to %.3f ms, on this CPU\n", count,
               milliseconds(times[count / 2]), milliseconds(times[0]),
               milliseconds(times[count - 1]));
    }
    hc_free(times);
    return status;
}

static char in_file_name(char c) {
    return isalnum((unsigned char)c) || c == '.' || c == '-' || !c ? c : '_';
}

static bool share_a_file_name(const char *a, const char *b) {
    while (*a && in_file_name(*a) == in_file_name(*b)) a++, b++;
    return !*a && !*b;
}

static hc_status save_output(const trial *t, size_t index, const char *folder) {
    const hc_port *ports = t->model->signature->ports[HC_OUTPUTS];
    char name[200], suffix[32] = "", path[4400];
    bool clashes = (size_t)snprintf(name, sizeof name, "%s", ports[index].name) >= sizeof name;
    for (char *c = name; *c; c++) *c = in_file_name(*c);
    for (size_t i = 0; i < index; i++)
        clashes |= share_a_file_name(ports[i].name, ports[index].name);
    if (clashes) snprintf(suffix, sizeof suffix, "~%zu", index);
    snprintf(path, sizeof path, "%s/%s%s.npy", folder, name, suffix);
    HC_REQUIRE(hc_make_folders(folder), HC_CANNOT_WRITE, "cannot write %s: %s", path,
               strerror(errno));
    hc_tensor output = trial_output(t, index);
    HC_TRY(npy_write(path, &output));
    printf("  saved as %s\n", HC_PRINTABLE(path));
    return HC_OK;
}

static hc_status run(trial *t, const request *r) {
    hc_om *om;
    int64_t start = hc_now(), first;
    HC_TRY(hc_om_open_file(r->model, &om));
    hc_status status = trial_prepare(t, om);
    hc_release(om);
    HC_TRY(status);
    int64_t loading = hc_now() - start;
    HC_TRY(time_run(t, &first));
    for (size_t i = 0; i < t->results->count; i++) {
        hc_tensor output = trial_output(t, i);
        const char *name = t->model->signature->ports[HC_OUTPUTS][i].name;
        printf("output \"%s\": %s %s\n", HC_PRINTABLE(name), hc_dtype_name(output.dtype),
               HC_SHAPE(&output));
        if (r->folder) HC_TRY(save_output(t, i, r->folder));
    }
    printf("load: %.3f ms\nfirst run: %.3f ms\n", milliseconds(loading), milliseconds(first));
    return time_more_runs(t, r->runs);
}

static int run_main(int argc, char **argv) {
    static const struct option options[] = {{"input", required_argument, NULL, 'i'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"runs", required_argument, NULL, 'n'},
                                            {"help", no_argument, NULL, 'h'},
                                            {0}};
    trial t = {0};
    request r = {.runs = -1};
    bool understood = true, wants_help = false;
    hc_status status = HC_OK;
    for (int option; (option = getopt_long(argc, argv, "i:o:n:h", options, NULL)) != -1;) {
        char *end = optarg;
        if (option == 'i' && status == HC_OK) status = HC_PUSH(&t.assignments, optarg);
        if (option == 'o') r.folder = optarg;
        if (option == 'n' && optarg) r.runs = strtol(optarg, &end, 10);
        wants_help |= option == 'h';
        understood &=
            option != '?' &&
            (option != 'n' || (end != optarg && !*end && r.runs >= 0 && r.runs <= MOST_RUNS)) &&
            (!r.folder || *r.folder);
    }
    if (wants_help || !understood || optind + 1 != argc) {
        hc_free(t.assignments.items);
        fputs(help, wants_help ? stdout : stderr);
        return wants_help ? EXIT_SUCCESS : USAGE_ERROR;
    }
    r.model = argv[optind];
    return trial_finish(&t, "run", status == HC_OK ? run(&t, &r) : status);
}

const subcommand run_command = {"run", RUN_USAGE, "Runs and times a model.", help, run_main};
