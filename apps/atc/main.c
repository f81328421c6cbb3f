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

/* A quick conversion shows no progress, and a long one not too often. */
#define PROGRESS_DELAY (250000 * HC_MICROSECOND)
#define PROGRESS_INTERVAL (50000 * HC_MICROSECOND)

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

static void show_progress(void *context, const char *activity, size_t done, size_t total) {
    job *j = context;
    int64_t now = hc_now();
    if (now < j->next_progress && (done || !j->shows_progress)) return;
    j->next_progress = now + PROGRESS_INTERVAL;
    j->shows_progress = true;
    fprintf(stderr, total > 1 ? "\r\033[K%s: %zu of %zu" : "\r\033[K%s", activity, done, total);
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

/* Scripts that name a host expect it in the name of a model with free shapes. */
static const char *output_path(atc_request *request, const hc_graph *graph) {
    bool is_free = false;
    struct utsname host;
    for (size_t i = 0; i < graph->inputs.count; i++)
        is_free |= !hc_range_is_fixed(&graph->inputs.items[i].range);
    if (!is_free || graph->gears.count || (!request->host_os && !request->host_cpu) ||
        uname(&host) != 0)
        return hc_arena_printf(&request->options.arena, "%s.om", request->output);
    return hc_arena_printf(&request->options.arena, "%s_%s_%s.om", request->output,
                           request->host_os ? request->host_os : "linux",
                           request->host_cpu ? request->host_cpu : host.machine);
}

static hc_status write_model(job *j, hc_graph *graph) {
    const char *path = output_path(&j->request, graph);
    hc_om_image *image;
    if (!path) return HC_NO_MEMORY;
    hc_compile_progress(&j->request.options, "Writing", 0, 1);
    HC_TRY(make_folder_for(j, path));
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
    atc_mode mode = j->request.mode;
    bool reads_om = j->request.om && (mode == ATC_DESCRIBE || mode == ATC_TO_JSON);
    return reads_om ? inspect(j) : convert(j);
}

static const char *code_for(const job *j, hc_status status, bool parsed) {
    if (j->request.options.detail_code) return j->request.options.detail_code;
    if (!parsed || status == HC_CANNOT_READ || status == HC_CANNOT_WRITE) return "E10001";
    return status == HC_UNKNOWN_OPERATOR ? "E19010" : "E19999";
}

static int run(job *j, int argc, char **argv) {
    j->request.options.listener = (hc_compile_listener){
        note_unsupported, note, isatty(STDERR_FILENO) ? show_progress : NULL, j};
    j->next_progress = hc_now() + PROGRESS_DELAY;
    hc_status parsing = atc_parse(argc, argv, &j->request);
    if (j->request.wants_help) return fputs(atc_usage, stdout) < 0;
    if (j->request.wants_version) return puts("atc (hostcann) " HC_VERSION) < 0;
    puts("ATC start working now (hostcann " HC_VERSION ").");
    fflush(stdout);
    hc_status status = parsing == HC_OK ? perform(j) : parsing;
    if (j->shows_progress) fputs("\r\033[K", stderr);
    fflush(j->details);
    if (status == HC_OK)
        printf("ATC run success%s%s\n%s", j->written ? ": wrote " : ".",
               HC_PRINTABLE(j->written ? j->written : ""), j->details_text);
    else
        printf("ATC run failed.\n%s%s: %s\n", j->details_text,
               code_for(j, status, parsing == HC_OK), hc_message());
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
