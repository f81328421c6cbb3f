#include "graph/compile.h"

#include <string.h>

#include "base/settings.h"
#include "graph/passes/passes.h"

static const struct {
    const char *name;
    aclFormat format;
    int rank; /* of the inputs that it labels */
} formats[] = {{"ND", ACL_FORMAT_ND, -1},
               {"NCHW", ACL_FORMAT_NCHW, 4},
               {"NHWC", ACL_FORMAT_NHWC, 4},
               {"NCDHW", ACL_FORMAT_NCDHW, 5}};

static hc_status set_soc(hc_compile_options *options, const char *value) {
    options->soc = hc_soc_find(value);
    HC_REQUIRE(options->soc, HC_INVALID, "it must name a chip, such as Ascend910B3 or Ascend310P3");
    return HC_OK;
}

static hc_status set_input_format(hc_compile_options *options, const char *value) {
    for (size_t i = 0; i < HC_COUNT(formats); i++) {
        if (strcmp(formats[i].name, value) != 0) continue;
        options->has_input_format = true;
        options->input_format = formats[i].format;
        return HC_OK;
    }
    return hc_fail(HC_INVALID, "it must be NCHW, NHWC, NCDHW or ND");
}

static hc_status set_single_stream(hc_compile_options *options, const char *value) {
    options->multi_stream = strcasecmp(value, "false") == 0;
    HC_REQUIRE(options->multi_stream || strcasecmp(value, "true") == 0, HC_INVALID,
               "it must be true or false");
    return HC_OK;
}

hc_status hc_compile_option(hc_compile_options *options, const char *key, const char *value) {
    static const struct {
        const char *flag, *option;
        hc_status (*set)(hc_compile_options *options, const char *value);
    } keys[] = {
        {"soc_version", "ge.socVersion", set_soc},
        {"input_format", "ge.inputFormat", set_input_format},
        {"enable_single_stream", "ge.enableSingleStream", set_single_stream},
    };
    for (size_t i = 0; i < HC_COUNT(keys); i++) {
        if (strcmp(key, keys[i].flag) != 0 && strcmp(key, keys[i].option) != 0) continue;
        hc_status status = keys[i].set(options, value);
        return status == HC_OK ? HC_OK : hc_fail_within(status, "%s is \"%s\"", key, value);
    }
    return hc_fail(
        HC_INVALID,
        "\"%s\" is not an option; there are ge.socVersion, input_format and ge.enableSingleStream",
        key);
}

hc_status hc_compile(hc_graph *graph, const hc_compile_options *options) {
    graph->soc = (options->soc ? options->soc : hc_settings_get()->soc)->name;
    graph->multi_stream = options->multi_stream;
    for (size_t f = 0; options->has_input_format && f < HC_COUNT(formats); f++) {
        for (size_t i = 0; formats[f].format == options->input_format && i < graph->inputs.count;
             i++) {
            hc_port *port = &graph->inputs.items[i];
            if (port->value->tensor.rank == formats[f].rank) port->format = options->input_format;
        }
    }
    return hc_optimize(graph);
}
