#include "flags.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/settings.h"

#define BAD_VALUE "E10001"
#define BAD_SHAPE "E10002"
#define MISSING_FLAG "E10004"
#define BAD_FRAMEWORK "E10007"

const char atc_usage[] =
    "Converts an ONNX model to an .om file that hostcann's AscendCL runs.\n"
    "\n"
    "usage: atc --framework=5 --model=FILE --output=NAME --soc_version=CHIP [flags]\n"
    "\n"
    "  --framework=5          ONNX, the one framework supported\n"
    "  --model=FILE           the model; any external data lies beside it\n"
    "  --output=NAME          writes NAME.om\n"
    "  --soc_version=CHIP     such as Ascend910B3; the result loads on any emulated chip\n"
    "  --input_shape=SHAPES   \"a:1,3,224,224;b:4\", for inputs whose shape the model leaves open\n"
    "  --input_format=FORMAT  NCHW (default), NCDHW or ND; a label that moves no data\n"
    "  --enable_single_stream=false\n"
    "                         run independent branches on several streams\n"
    "  --log=LEVEL            debug, info, warning, error or null (default)\n"
    "  --help, --version\n"
    "\n"
    "example: atc --framework=5 --model=resnet50.onnx --output=resnet50 \\\n"
    "             --soc_version=Ascend910B3 --input_shape=pixel_values:1,3,224,224\n";

static char *trim(char *text) {
    while (isspace((unsigned char)*text)) text++;
    for (size_t n = strlen(text); n > 0 && isspace((unsigned char)text[n - 1]);) text[--n] = 0;
    return text;
}

static hc_status parse_shape(char *entry, hc_input_shape *shape) {
    char *dims = strrchr(entry, ':'); /* the name may have colons of its own */
    HC_REQUIRE(dims && dims > entry, HC_INVALID, "\"%s\" is not of the form name:1,3,224,224",
               entry);
    *dims++ = 0;
    *shape = (hc_input_shape){.name = trim(entry)};
    if (!*trim(dims)) return HC_OK;
    for (char *text; (text = strsep(&dims, ","));) {
        char *end;
        errno = 0;
        long long dim = strtoll(trim(text), &end, 10);
        HC_REQUIRE(dim != -1 && *end != '~', HC_INVALID,
                   "\"%s\" has a variable dimension, and shapes must be fixed", shape->name);
        HC_REQUIRE(end != trim(text) && !*end && !errno && dim >= 0, HC_INVALID,
                   "\"%s\" is not a dimension of \"%s\"", text, shape->name);
        HC_REQUIRE(shape->rank < HC_MAX_RANK, HC_INVALID, "\"%s\" has more than %d dimensions",
                   shape->name, HC_MAX_RANK);
        shape->dims[shape->rank++] = dim;
    }
    return HC_OK;
}

static hc_status set_shapes(atc_request *request, const char *value) {
    char *rest = hc_arena_printf(&request->arena, "%s", value);
    if (!rest) return HC_NO_MEMORY;
    request->shapes.count = 0;
    for (char *entry; (entry = strsep(&rest, ";"));) {
        hc_input_shape shape;
        if (!*trim(entry)) continue;
        HC_TRY(parse_shape(trim(entry), &shape));
        for (size_t i = 0; i < request->shapes.count; i++)
            HC_REQUIRE(strcmp(request->shapes.items[i].name, shape.name) != 0, HC_INVALID,
                       "\"%s\" is given twice", shape.name);
        HC_TRY(HC_PUSH(&request->shapes, shape));
    }
    return HC_OK;
}

static hc_status set_framework(atc_request *request, const char *value) {
    (void)request;
    HC_REQUIRE(strcmp(value, "5") == 0, HC_INVALID,
               "only 5 (ONNX) is supported; export the model to ONNX first");
    return HC_OK;
}

static hc_status set_model(atc_request *request, const char *value) {
    request->model = value;
    return HC_OK;
}

static hc_status set_output(atc_request *request, const char *value) {
    HC_REQUIRE(value[strlen(value) - 1] != '/', HC_INVALID, "it must end with a file name");
    request->output = hc_arena_printf(&request->arena, "%s.om", value);
    return request->output ? HC_OK : HC_NO_MEMORY;
}

static hc_status set_log(atc_request *request, const char *value) {
    static const char *const levels[HC_LOG_OFF + 1] = {"debug", "info", "warning", "error", "null"};
    (void)request;
    for (int level = 0; level <= HC_LOG_OFF; level++) {
        if (strcmp(value, levels[level]) != 0) continue;
        hc_log_set_level(level);
        return HC_OK;
    }
    return hc_fail(HC_INVALID, "it must be debug, info, warning, error or null");
}

static const struct flag {
    const char *name;
    bool required;
    const char *code;
    hc_status (*set)(atc_request *request, const char *value); /* NULL for a compile option */
} flags[] = {
    {"model", true, BAD_VALUE, set_model},
    {"framework", true, BAD_FRAMEWORK, set_framework},
    {"output", true, BAD_VALUE, set_output},
    {"soc_version", true, BAD_VALUE, NULL},
    {"input_shape", false, BAD_SHAPE, set_shapes},
    {"input_format", false, BAD_VALUE, NULL},
    {"enable_single_stream", false, BAD_VALUE, NULL},
    {"log", false, BAD_VALUE, set_log},
};

static hc_status apply(const struct flag *flag, atc_request *request, const char *value) {
    if (!flag->set) return hc_compile_option(&request->options, flag->name, value);
    hc_status status = flag->set(request, value);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "--%s is \"%s\"", flag->name, value);
}

static hc_status collect(int argc, char **argv, atc_request *request, const char **values) {
    for (int i = 1; i < argc; i++) {
        const char *argument = argv[i], *name = argument + strspn(argument, "-");
        HC_REQUIRE(name > argument, HC_INVALID, "\"%s\" is not a flag; see atc --help", argument);
        request->wants_help |= strcmp(name, "help") == 0 || strcmp(name, "h") == 0;
        request->wants_version |= strcmp(name, "version") == 0;
        if (request->wants_help || request->wants_version) break;
        size_t length = strcspn(name, "="), f = 0;
        while (f < HC_COUNT(flags) &&
               (strncmp(flags[f].name, name, length) != 0 || flags[f].name[length]))
            f++;
        HC_REQUIRE(f < HC_COUNT(flags), HC_INVALID,
                   "--%.*s is not a flag that this atc has; see atc --help", (int)length, name);
        HC_REQUIRE(name[length] || i + 1 < argc, HC_INVALID, "%s needs a value", argument);
        values[f] = name[length] ? name + length + 1 : argv[++i];
    }
    return HC_OK;
}

hc_status atc_parse(int argc, char **argv, atc_request *request, const char **code) {
    const char *values[HC_COUNT(flags)] = {0};
    *code = BAD_VALUE;
    HC_TRY(collect(argc, argv, request, values));
    if (request->wants_help || request->wants_version) return HC_OK;
    HC_TRY(hc_settings_check());
    request->options =
        (hc_compile_options){.has_input_format = true, .input_format = ACL_FORMAT_NCHW};
    for (size_t f = 0; f < HC_COUNT(flags); f++) {
        bool given = values[f] && *values[f];
        *code = given ? flags[f].code : MISSING_FLAG;
        HC_REQUIRE(given || !flags[f].required, HC_INVALID, "--%s is required; see atc --help",
                   flags[f].name);
        if (given) HC_TRY(apply(&flags[f], request, values[f]));
    }
    *code = BAD_VALUE;
    HC_REQUIRE(request->options.input_format != ACL_FORMAT_NHWC, HC_INVALID,
               "--input_format for ONNX must be NCHW, NCDHW or ND");
    return HC_OK;
}

void atc_request_clear(atc_request *request) {
    hc_free(request->shapes.items);
    hc_arena_free(&request->arena);
}
