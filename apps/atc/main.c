#include <libgen.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/sync.h"
#include "describe.h"
#include "flags.h"
#include "graph/compile.h"
#include "graph/om/om.h"

/* A quick conversion shows no progress, and a long one not too often. */
#define PROGRESS_DELAY (250000 * HC_MICROSECOND)
#define PROGRESS_INTERVAL (50000 * HC_MICROSECOND)

/* Text that is collected now, and shown or saved later. */
typedef struct draft {
    FILE *file;
    char *text;
    size_t size;
} draft;

typedef struct job {
    atc_request request;
    draft details; /* these follow the verdict */
    draft output;  /* the JSON */
    draft unsupported;
    int64_t next_progress;
    bool shows_progress;
    const char *written;
} job;

static const char *text_of(draft *d) {
    fflush(d->file);
    return d->text;
}

static void note_unsupported(void *context, const char *node, const char *type) {
    job *j = context;
    fprintf(j->details.file, "E19010: node \"%s\" is a %s, which is not supported\n", node, type);
    fputs(*text_of(&j->unsupported) ? ",\n{\"name\": " : "\n{\"name\": ", j->unsupported.file);
    atc_print_json_string(node, j->unsupported.file);
    fputs(", \"type\": ", j->unsupported.file);
    atc_print_json_string(type, j->unsupported.file);
    fputs(", \"result\": \"failed\"}", j->unsupported.file);
}

static void note(void *context, const char *text) {
    fprintf(((job *)context)->details.file, "Note: %s.\n", text);
}

static void show_progress(void *context, const char *activity, size_t done, size_t total) {
    job *j = context;
    int64_t now = hc_now();
    if (now < j->next_progress && (done || !j->shows_progress)) return;
    j->next_progress = now + PROGRESS_INTERVAL;
    j->shows_progress = true;
    fprintf(stderr, total > 1 ? "\r\033[K%s: %zu of %zu" : "\r\033[K%s", activity, done, total);
}

/* A folder that cannot be made shows up as a file that cannot be written. */
static hc_status save(job *j, const char *path, const void *data, size_t size) {
    char *folders = hc_arena_printf(&j->request.options.arena, "%s", path);
    if (!folders) return HC_NO_MEMORY;
    hc_make_folders(dirname(folders));
    j->written = path;
    return hc_file_replace(path, data, size);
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
    HC_TRY(hc_om_write(&graph, 1, false, &image));
    hc_status status = save(j, path, image->data, image->size);
    hc_release(image);
    return status;
}

static hc_status write_report(job *j, const char *path, hc_status outcome) {
    fprintf(j->output.file,
            "{\"result\": \"%s\", \"message\": ", outcome == HC_OK ? "success" : "failed");
    atc_print_json_string(outcome == HC_OK ? "" : hc_message(), j->output.file);
    fprintf(j->output.file, ", \"op\": [%s]}\n", text_of(&j->unsupported));
    const char *text = text_of(&j->output);
    HC_TRY(save(j, path, text, j->output.size));
    return outcome;
}

static hc_status convert(job *j) {
    atc_request *request = &j->request;
    hc_graph *graph = NULL;
    hc_status status = hc_compile_onnx(request->model, &request->options, &graph);
    if (request->mode == ATC_TO_JSON && status == HC_OK)
        atc_print_json(graph, j->output.file);
    else if (request->check_report || request->mode == ATC_CHECK)
        status = write_report(
            j, request->check_report ? request->check_report : "check_result.json", status);
    if (request->mode == ATC_CONVERT && status == HC_OK) status = write_model(j, graph);
    hc_release(graph);
    return status;
}

static hc_status inspect(job *j) {
    hc_om *om;
    hc_status status = HC_OK;
    HC_TRY(hc_om_open_file(j->request.om, &om));
    for (size_t i = 0; i < om->model_count && status == HC_OK; i++) {
        hc_graph *graph = NULL;
        status = hc_om_read_graph(om, i, &graph);
        if (om->bundle) fputc(i ? ',' : '[', j->output.file);
        if (graph && j->request.mode == ATC_DESCRIBE)
            atc_print(graph, stdout);
        else if (graph)
            atc_print_json(graph, j->output.file);
        hc_release(graph);
    }
    if (om->bundle) fputc(']', j->output.file);
    hc_release(om);
    return status;
}

static hc_status perform(job *j) {
    atc_mode mode = j->request.mode;
    HC_TRY(j->request.om && (mode == ATC_DESCRIBE || mode == ATC_TO_JSON) ? inspect(j)
                                                                          : convert(j));
    if (mode != ATC_TO_JSON) return HC_OK;
    fputc('\n', j->output.file);
    const char *text = text_of(&j->output);
    return save(j, j->request.json, text, j->output.size);
}

static const char *code_for(const job *j, hc_status status, bool parsed) {
    if (j->request.options.detail_code) return j->request.options.detail_code;
    if (!parsed || status == ACL_ERROR_INVALID_FILE || status == ACL_ERROR_WRITE_FILE)
        return "E10001";
    return status == ACL_ERROR_OP_NOT_FOUND ? "E19010" : "E19999";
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
    if (status == HC_OK)
        printf("ATC run success%s%s\n%s", j->written ? ": wrote " : ".",
               j->written ? j->written : "", text_of(&j->details));
    else
        printf("ATC run failed.\n%s%s: %s\n", text_of(&j->details),
               code_for(j, status, parsing == HC_OK), hc_message());
    return status == HC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* a file size limit then fails the write, and we can clean up */
    job j = {0};
    draft *drafts[] = {&j.details, &j.output, &j.unsupported};
    bool opened = true;
    for (size_t i = 0; i < HC_COUNT(drafts); i++) {
        drafts[i]->file = open_memstream(&drafts[i]->text, &drafts[i]->size);
        opened &= drafts[i]->file != NULL;
    }
    int result = opened ? run(&j, argc, argv) : EXIT_FAILURE;
    for (size_t i = 0; i < HC_COUNT(drafts); i++) {
        if (drafts[i]->file) fclose(drafts[i]->file);
        free(drafts[i]->text);
    }
    hc_compile_options_clear(&j.request.options);
    return result;
}
