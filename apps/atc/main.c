#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "flags.h"
#include "graph/om/om.h"

static void note_unsupported(void *details, const char *node, const char *type) {
    fprintf(details, "E19010: node \"%s\" is a %s, which is not supported\n", node, type);
}

/* A folder that cannot be made shows up as a file that cannot be written. */
static void make_parent_folders(char *path) {
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(path, 0777);
        *slash = '/';
    }
}

static hc_status convert(const atc_request *request, FILE *details) {
    hc_onnx_options import = {request->shapes.items, request->shapes.count, note_unsupported,
                              details};
    hc_graph *graph = NULL;
    hc_om_image *image = NULL;
    hc_status status = hc_onnx_import(request->model, &import, &graph);
    if (status == HC_OK) status = hc_compile(graph, &request->options);
    if (status == HC_OK) status = hc_om_write(&graph, 1, false, &image);
    hc_release(graph);
    if (status == HC_OK) {
        make_parent_folders(request->output);
        status = hc_file_replace(request->output, image->data, image->size);
    }
    hc_release(image);
    return status;
}

static const char *code_for(hc_status status) {
    if (status == ACL_ERROR_INVALID_FILE || status == ACL_ERROR_WRITE_FILE) return "E10001";
    return status == ACL_ERROR_OP_NOT_FOUND ? "E19010" : "E19999";
}

static int run(const atc_request *request, hc_status status, const char *code) {
    char *text = NULL;
    size_t size;
    FILE *details = open_memstream(&text, &size); /* they follow the verdict */
    if (!details) return EXIT_FAILURE;
    puts("ATC start working now (hostcann " HC_VERSION ").");
    fflush(stdout);
    if (status == HC_OK) {
        status = convert(request, details);
        code = code_for(status);
    }
    fclose(details);
    if (status == HC_OK)
        printf("ATC run success: wrote %s\n", request->output);
    else
        printf("ATC run failed.\n%s%s: %s\n", text, code, hc_message());
    free(text);
    return status == HC_OK ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    signal(SIGXFSZ, SIG_IGN); /* a file size limit then fails the write, and we can clean up */
    atc_request request = {0};
    const char *code;
    int result = EXIT_SUCCESS;
    hc_status status = atc_parse(argc, argv, &request, &code);
    if (request.wants_help)
        fputs(atc_usage, stdout);
    else if (request.wants_version)
        puts("atc (hostcann) " HC_VERSION);
    else
        result = run(&request, status, code);
    atc_request_clear(&request);
    return result;
}
