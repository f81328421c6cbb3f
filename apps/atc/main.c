#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/sync.h"
#include "base/text.h"
#include "common/output.h"
#include "describe.h"
#include "flags.h"
#include "graph/compile.h"
#include "graph/om/om.h"
#include "single_operators.h"

/* A quick conversion shows no progress, and a long one not too often. */
#define PROGRESS_DELAY (250 * HC_MILLISECOND)
#define PROGRESS_INTERVAL (50 * HC_MILLISECOND)
#define CLEAR_LINE "\r\033[K"

typedef struct job {
    atc_request request;
    FILE *details; /* a stream in memory, of lines that follow the verdict */
    char *details_text;
    size_t details_size;
    json_t *unsupported; /* an array of nodes */
    int64_t next_progress;
    bool shows_progress;
    const char *written;
} job;

static void note_unsupported(void *context, const char *node, const char *type) {
    job *j = context;
    fprintf(j->details, "E19010: node \"%s\" is a %s, which is not supported\n", HC_PRINTABLE(node),
            HC_PRINTABLE(type));
    hc_json_append(&j->unsupported, json_pack("{so so ss}", "name", hc_json_string(node), "type",
                                              hc_json_string(type), "result", "failed"));
}

static void note(void *context, const char *text) {
    fprintf(((job *)context)->details, "Note: %s.\n", HC_PRINTABLE(text));
}

static void show_precision(void *context, const hc_precision_choice *choice) {
    fprintf(((job *)context)->details, "Precision: %s here, and %s on an %s%s.\n", choice->here,
            choice->on_chip, choice->soc,
            choice->has_exceptions ? ", but for the nodes that are given their own" : "");
}

static void show_progress(void *context, const char *activity, size_t done, size_t total) {
    job *j = context;
    int64_t now = hc_now();
    bool starts_an_activity = done == 0 && j->shows_progress;
    if (now < j->next_progress && !starts_an_activity) return;

    j->next_progress = now + PROGRESS_INTERVAL;
    j->shows_progress = true;
    if (total > 1)
        fprintf(stderr, CLEAR_LINE "%s: %zu of %zu", activity, done, total);
    else
        fprintf(stderr, CLEAR_LINE "%s", activity);
}

static hc_status make_folder_for(job *j, const char *path) {
    char *copy = hc_arena_printf(&j->request.options.arena, "%s", path);
    if (!copy) return HC_NO_MEMORY;
    HC_REQUIRE(hc_make_folders(dirname(copy)), HC_CANNOT_WRITE, "cannot write %s: %s", path,
               strerror(errno));
    return HC_OK;
}

/* Takes the value. */
static hc_status save_json(job *j, const char *path, json_t *value) {
    hc_status status = make_folder_for(j, path);
    if (status == HC_OK) status = hc_json_write(path, value);
    json_decref(value);
    j->written = path;
    return status;
}

static bool has_free_shapes(const hc_graph *graph) {
    if (graph->gears.count) return false;
    HC_FOREACH (input, &graph->inputs)
        if (!hc_range_is_fixed(&input->range)) return true;
    return false;
}

/* Published recipes go on to open a model with free shapes under a name that has the host's. */
static const char *output_path(atc_request *request, const hc_graph *graph) {
    if (!has_free_shapes(graph))
        return hc_arena_printf(&request->options.arena, "%s.om", request->output);

    struct utsname host = {0};
    uname(&host);
    return hc_arena_printf(&request->options.arena, "%s_%s_%s.om", request->output,
                           request->host_os ? request->host_os : "linux",
                           request->host_cpu ? request->host_cpu : host.machine);
}

static hc_status write_model(job *j, hc_graph *graph) {
    const char *path = output_path(&j->request, graph);
    if (!path) return HC_NO_MEMORY;
    hc_compile_progress(&j->request.options, "Writing", 0, 1);
    HC_TRY(make_folder_for(j, path));

    hc_om_image *image;
    HC_TRY(hc_om_write(&graph, 1, false, &image));
    hc_status status = hc_file_replace(path, image->data, image->size);
    hc_release(image);
    j->written = path;
    return status;
}

/* Passes the outcome on, unless the report cannot be written. */
static hc_status write_report(job *j, hc_status outcome) {
    const char *path = j->request.check_report ? j->request.check_report : "check_result.json";
    json_t *report =
        json_pack("{ss ss sO}", "result", outcome == HC_OK ? "success" : "failed", "message",
                  outcome == HC_OK ? "" : hc_message(), "op", j->unsupported);
    HC_TRY(save_json(j, path, report));
    return outcome;
}

static hc_status convert(job *j) {
    atc_request *request = &j->request;
    hc_graph *graph = NULL;
    hc_status status = hc_compile_onnx(request->model, &request->options, &graph);
    if (request->check_report || request->mode == ATC_CHECK) status = write_report(j, status);

    if (request->mode == ATC_TO_JSON && status == HC_OK)
        status = save_json(j, request->json, atc_graph_json(graph));
    if (request->mode == ATC_CONVERT && status == HC_OK) status = write_model(j, graph);
    hc_release(graph);
    return status;
}

static hc_status inspect(job *j) {
    hc_om *om;
    HC_TRY(hc_om_open_file(j->request.om, &om));

    bool wants_json = j->request.mode == ATC_TO_JSON;
    json_t *graphs = json_array();
    hc_status status = HC_OK;
    for (size_t i = 0; i < om->model_count && status == HC_OK; i++) {
        hc_graph *graph = NULL;
        status = hc_om_read_graph(om, i, &graph);
        if (graph && wants_json) hc_json_append(&graphs, atc_graph_json(graph));
        if (graph && !wants_json) atc_print(graph, stdout);
        hc_release(graph);
    }

    if (wants_json && status == HC_OK) {
        json_t *root = om->bundle ? graphs : json_array_get(graphs, 0);
        status = save_json(j, j->request.json, json_incref(root));
    }
    json_decref(graphs);
    hc_release(om);
    return status;
}

static hc_status perform(job *j) {
    if (j->request.operator_list) {
        j->written = j->request.output;
        return atc_convert_operators(j->request.operator_list, j->request.output);
    }

    atc_mode mode = j->request.mode;
    bool reads_om = j->request.om && (mode == ATC_DESCRIBE || mode == ATC_TO_JSON);
    return reads_om ? inspect(j) : convert(j);
}

static const char *code_for(const job *j, hc_status status, bool parsed) {
    if (j->request.options.detail_code) return j->request.options.detail_code;
    if (!parsed || status == HC_CANNOT_READ || status == HC_CANNOT_WRITE) return "E10001";
    return status == HC_UNKNOWN_OPERATOR ? "E19010" : "E19999";
}

static void print_verdict(job *j, hc_status status, bool parsed) {
    if (j->shows_progress) fputs(CLEAR_LINE, stderr);
    fflush(j->details);

    if (status != HC_OK)
        printf("ATC run failed.\n%s%s: %s\n", j->details_text, code_for(j, status, parsed),
               hc_message());
    else if (j->written)
        printf("ATC run success: wrote %s\n%s", HC_PRINTABLE(j->written), j->details_text);
    else
        printf("ATC run success.\n%s", j->details_text);
}

static int run(job *j, int argc, char **argv) {
    j->request.options.listener = (hc_compile_listener){
        .unsupported = note_unsupported,
        .note = note,
        .precision = show_precision,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
        .context = j,
    };
    j->next_progress = hc_now() + PROGRESS_DELAY;

    hc_status status = atc_parse(argc, argv, &j->request);
    if (j->request.wants_help || j->request.wants_version) {
        fputs(j->request.wants_help ? atc_usage : "atc (hostcann) " HC_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }

    puts("ATC start working now (hostcann " HC_VERSION ").");
    fflush(stdout);
    bool parsed = status == HC_OK;
    if (parsed) status = perform(j);
    print_verdict(j, status, parsed);
    return status == HC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    output_begin();
    job j = {.unsupported = json_array()};
    j.details = open_memstream(&j.details_text, &j.details_size);
    if (!j.details) {
        perror("atc");
        return EXIT_FAILURE;
    }

    int status = run(&j, argc, argv);
    fclose(j.details);
    free(j.details_text);
    json_decref(j.unsupported);
    hc_compile_options_clear(&j.request.options);
    return output_end("atc", status);
}
