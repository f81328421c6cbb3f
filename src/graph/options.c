#include "graph/options.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void hc_compile_note(const hc_compile_options *options, const char *format, ...) {
    char text[2 * HC_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (options->listener.note) options->listener.note(options->listener.context, text);
}

void hc_compile_progress(const hc_compile_options *options, const char *activity, size_t done,
                         size_t total) {
    if (options->listener.progress)
        options->listener.progress(options->listener.context, activity, done, total);
}

/* Quotes go too, since scripts often leave a second layer of them. */
static char *trim(char *text) {
    static const char blanks[] = " \t\r\n\"'";
    text += strspn(text, blanks);
    for (size_t n = strlen(text); n > 0 && strchr(blanks, text[n - 1]);) text[--n] = 0;
    return text;
}

/* Trimmed copies. An empty word at the end is dropped. */
static hc_status split(hc_compile_options *options, const char *text, const char *separator,
                       hc_word_list *list) {
    char *rest = hc_arena_printf(&options->arena, "%s", text);
    *list =
        (hc_word_list){.words = hc_arena_alloc(&options->arena, strlen(text) + 1, sizeof(char *))};
    if (!rest || !list->words) return HC_NO_MEMORY;

    while (rest) list->words[list->count++] = trim(strsep(&rest, separator));
    while (list->count > 0 && !*list->words[list->count - 1]) list->count--;
    return HC_OK;
}

static bool parse_integer(char *text, int64_t *number) {
    char *digits = trim(text), *end;
    errno = 0;
    *number = strtoll(digits, &end, 10);
    return end != digits && !*end && !errno;
}

/* ---- Shapes ---- */

/* A size, -1 for any, or "low~high", where high may be -1. */
static hc_status parse_dimension(hc_compile_options *options, char *text, int64_t *low,
                                 int64_t *high) {
    char *high_text = text, *low_text = strsep(&high_text, "~");
    if (!high_text) {
        HC_REQUIRE_CODED(options, parse_integer(text, high) && *high >= HC_NO_BOUND, "E10002",
                         "\"%s\" is not a dimension", text);
        *low = HC_MAX(*high, 0);
        return HC_OK;
    }

    HC_REQUIRE_CODED(options, parse_integer(low_text, low) && *low >= 0, "E10048",
                     "\"%s\" is not a dimension", low_text);
    bool is_range = parse_integer(high_text, high) && (*high >= *low || *high == HC_NO_BOUND);
    HC_REQUIRE_CODED(options, is_range, "E10048", "\"%s~%s\" is not a range from low to high",
                     low_text, high_text);
    return HC_OK;
}

static char *strip_brackets(char *text) {
    size_t length = strlen(text);
    if (text[0] != '[' || text[length - 1] != ']') return text;
    text[length - 1] = 0;
    return text + 1;
}

static hc_status parse_shape(hc_compile_options *options, char *entry, hc_named_shape *shape) {
    char *dims = strrchr(entry, ':'); /* the name may have colons of its own */
    HC_REQUIRE_CODED(options, dims && dims > entry, "E10002",
                     "\"%s\" is not of the form name:1,3,224,224", entry);
    *dims = 0;
    *shape = (hc_named_shape){.name = trim(entry)};

    hc_word_list words;
    HC_TRY(split(options, strip_brackets(trim(dims + 1)), ",", &words));
    HC_REQUIRE_CODED(options, words.count <= HC_MAX_RANK, "E10002",
                     "\"%s\" has more than %d dimensions", shape->name, HC_MAX_RANK);

    hc_shape_range *range = &shape->range;
    bool has_any_rank = words.count == 1 && strcmp(words.words[0], "-2") == 0;
    range->rank = has_any_rank ? HC_ANY_RANK : (int)words.count;
    for (int d = 0; d < range->rank; d++)
        HC_TRY(parse_dimension(options, words.words[d], &range->low[d], &range->high[d]));
    return hc_range_check(range);
}

static size_t find_shape(const hc_compile_options *options, const char *name) {
    for (size_t i = 0; i < options->shapes.count; i++)
        if (strcmp(options->shapes.items[i].name, name) == 0) return i;
    return HC_NO_INDEX;
}

/* A shape from a later option replaces one from an earlier. The two flags for shapes may both name
 * an input, if some shape suits both. */
static hc_status add_shapes(hc_compile_options *options, const char *value, bool is_range_flag) {
    hc_word_list entries;
    size_t earlier = options->shapes.count;
    HC_TRY(split(options, value, ";", &entries));
    for (size_t e = 0; e < entries.count; e++) {
        if (!*entries.words[e]) continue;
        hc_named_shape shape;
        HC_TRY(parse_shape(options, entries.words[e], &shape));
        shape.is_from_range_flag = is_range_flag;

        size_t i = find_shape(options, shape.name);
        if (i == HC_NO_INDEX) {
            HC_TRY(HC_PUSH(&options->shapes, shape));
            continue;
        }

        HC_REQUIRE_CODED(options, i < earlier, "E10002", "\"%s\" is given twice", shape.name);
        hc_named_shape *replaced = &options->shapes.items[i];
        HC_REQUIRE(replaced->is_from_range_flag == is_range_flag ||
                       hc_ranges_intersect(&replaced->range, &shape.range),
                   HC_INVALID, "it contradicts %s, which gives \"%s\" the shape %s",
                   is_range_flag ? "input_shape" : "input_shape_range", shape.name,
                   HC_RANGE(&replaced->range));
        *replaced = shape;
    }
    return HC_OK;
}

static hc_status set_shapes(hc_compile_options *options, const char *value) {
    return add_shapes(options, value, false);
}

static hc_status set_shape_ranges(hc_compile_options *options, const char *value) {
    return add_shapes(options, value, true);
}

/* ---- Gears ---- */

static hc_status parse_gear(hc_compile_options *options, const char *text, size_t index) {
    hc_gears *gears = &options->gears;
    hc_word_list numbers;
    HC_TRY(split(options, text, ",", &numbers));
    if (!gears->width) gears->width = HC_MIN(HC_MAX(numbers.count, 1), HC_MAX_GEAR_WIDTH);
    HC_REQUIRE(numbers.count == gears->width, HC_INVALID, "the gear \"%s\" must have %zu numbers",
               text, gears->width);

    int64_t *key = gears->keys + index * gears->width;
    int64_t least = gears->kind == HC_DIMS_GEARS ? 0 : 1;
    for (size_t i = 0; i < gears->width; i++)
        HC_REQUIRE(parse_integer(numbers.words[i], &key[i]) && key[i] >= least &&
                       key[i] <= INT32_MAX,
                   HC_INVALID, "\"%s\" is not a size", numbers.words[i]);

    for (const int64_t *other = gears->keys; other < key; other += gears->width)
        HC_REQUIRE(memcmp(other, key, gears->width * sizeof *key) != 0, HC_INVALID,
                   "the gear \"%s\" is given twice", text);
    return HC_OK;
}

static hc_status set_gears(hc_compile_options *options, hc_gear_kind kind, const char *value) {
    hc_word_list list;
    HC_REQUIRE_CODED(
        options, !options->gears.kind || options->gears.kind == kind, "E10009",
        "only one of dynamic_batch_size, dynamic_image_size and dynamic_dims may be given");
    HC_TRY(split(options, value, kind == HC_BATCH_GEARS ? "," : ";", &list));
    HC_REQUIRE_CODED(options, list.count >= 2 && list.count <= HC_MAX_GEARS,
                     list.count < 2 ? "E10035" : "E10036",
                     "it has %zu gears, and must have 2 to %d", list.count, HC_MAX_GEARS);

    /* The first gear gives the width of the third kind. */
    static const size_t widths[] = {
        [HC_BATCH_GEARS] = 1, [HC_IMAGE_GEARS] = 2, [HC_DIMS_GEARS] = 0};
    options->gears = (hc_gears){
        .kind = kind,
        .count = list.count,
        .width = widths[kind],
        .keys = hc_arena_alloc(&options->arena, list.count * HC_MAX_GEAR_WIDTH, sizeof(int64_t))};
    if (!options->gears.keys) return HC_NO_MEMORY;
    for (size_t i = 0; i < list.count; i++) HC_TRY(parse_gear(options, list.words[i], i));
    return HC_OK;
}

static hc_status set_batch_gears(hc_compile_options *options, const char *value) {
    return set_gears(options, HC_BATCH_GEARS, value);
}

static hc_status set_image_gears(hc_compile_options *options, const char *value) {
    return set_gears(options, HC_IMAGE_GEARS, value);
}

static hc_status set_dims_gears(hc_compile_options *options, const char *value) {
    return set_gears(options, HC_DIMS_GEARS, value);
}

/* ---- Choices ---- */

/* `choices` ends with NULL. */
static hc_status choose(const char *value, const char *const *choices, int *choice) {
    for (*choice = 0; choices[*choice]; ++*choice)
        if (strcasecmp(choices[*choice], value) == 0) return HC_OK;

    char listing[HC_MESSAGE_SIZE / 2] = "";
    for (int i = 0; choices[i]; i++) {
        const char *separator = choices[i + 1] ? ", " : " or ";
        size_t used = strlen(listing);
        snprintf(listing + used, sizeof listing - used, "%s%s", i > 0 ? separator : "", choices[i]);
    }
    return hc_fail(HC_INVALID, "it must be %s", listing);
}

static hc_status parse_switch(const char *value, bool *is_on) {
    int choice;
    HC_TRY(choose(value, (const char *[]){"true", "false", "1", "0", NULL}, &choice));
    *is_on = choice % 2 == 0;
    return HC_OK;
}

static hc_status set_soc(hc_compile_options *options, const char *value) {
    options->soc = hc_soc_find(value);
    HC_REQUIRE(options->soc, HC_INVALID, "it must name a chip, such as Ascend910B3 or Ascend310P3");
    return HC_OK;
}

static hc_status set_input_format(hc_compile_options *options, const char *value) {
    static const aclFormat formats[] = {ACL_FORMAT_NCHW, ACL_FORMAT_NHWC, ACL_FORMAT_NCDHW,
                                        ACL_FORMAT_ND};
    int choice;
    HC_TRY(choose(value, (const char *[]){"NCHW", "NHWC", "NCDHW", "ND", NULL}, &choice));
    options->has_input_format = true;
    options->input_format = formats[choice];
    return HC_OK;
}

static hc_status set_single_stream(hc_compile_options *options, const char *value) {
    bool single;
    HC_TRY(parse_switch(value, &single));
    options->multi_stream = !single;
    return HC_OK;
}

static hc_status set_free_shapes(hc_compile_options *options, const char *value) {
    return parse_switch(value, &options->frees_shapes);
}

typedef struct precision_name {
    const char *name;
    hc_precision_mode mode;
    bool allows_bfloat16;
} precision_name;

static bool computes_alike(const hc_compile_options *options, const precision_name *chosen) {
    hc_precision_mode mode = options->precision.mode;
    bool neither_rounds =
        !hc_precision_mode_rounds(mode) && !hc_precision_mode_rounds(chosen->mode);
    return (neither_rounds || mode == chosen->mode) &&
           options->allows_bfloat16 == chosen->allows_bfloat16;
}

/* `version` counts the two flags from 0. Each may be set again, but they must agree. */
static hc_status set_precision_from(hc_compile_options *options, int version, const char *value,
                                    const precision_name *names, size_t count) {
    enum { MOST_NAMES = 12 };
    const char *choices[MOST_NAMES + 1] = {0};
    int choice;
    assert(count <= MOST_NAMES);
    for (size_t i = 0; i < count; i++) choices[i] = names[i].name;
    HC_TRY(choose(value, choices, &choice));

    const precision_name *chosen = &names[choice];
    const char *other = options->precision_modes[1 - version];
    HC_REQUIRE(!other || computes_alike(options, chosen), HC_INVALID,
               "it contradicts %s=%s; give only one of the two",
               version ? "precision_mode" : "precision_mode_v2", other);

    options->precision_modes[version] = chosen->name;
    options->precision.mode = chosen->mode;
    options->allows_bfloat16 = chosen->allows_bfloat16;
    if (chosen->allows_bfloat16)
        hc_compile_note(options, "%s takes effect where the model runs on a CPU with AMX", value);
    return HC_OK;
}

static hc_status set_precision(hc_compile_options *options, const char *value) {
    static const precision_name names[] = {
        {.name = "force_fp16", .mode = HC_FLOAT16},
        {.name = "must_keep_origin_dtype", .mode = HC_OWN_TYPES},
        {.name = "force_fp32", .mode = HC_OWN_TYPES},
        {.name = "allow_fp32_to_fp16", .mode = HC_FLOAT16_PRODUCTS_ON_CHIP},
        {.name = "allow_fp32_to_bf16", .mode = HC_OWN_TYPES, .allows_bfloat16 = true},
        {.name = "allow_mix_precision", .mode = HC_MIXED_FLOAT16},
        {.name = "allow_mix_precision_fp16", .mode = HC_MIXED_FLOAT16},
        {.name = "allow_mix_precision_bf16", .mode = HC_MIXED_BFLOAT16},
        {.name = "cube_fp16in_fp32out", .mode = HC_FLOAT16_FACTORS}};
    return set_precision_from(options, 0, value, names, HC_COUNT(names));
}

static hc_status set_precision_v2(hc_compile_options *options, const char *value) {
    static const precision_name names[] = {
        {.name = "fp16", .mode = HC_FLOAT16},
        {.name = "origin", .mode = HC_OWN_TYPES},
        {.name = "mixed_float16", .mode = HC_MIXED_FLOAT16},
        {.name = "mixed_bfloat16", .mode = HC_MIXED_BFLOAT16},
        {.name = "cube_fp16in_fp32out", .mode = HC_FLOAT16_FACTORS}};
    return set_precision_from(options, 1, value, names, HC_COUNT(names));
}

static hc_status set_kept(hc_compile_options *options, const char *value) {
    return hc_precision_read_kept(&options->precision, &options->arena, value);
}

static hc_status set_customized(hc_compile_options *options, const char *value) {
    return hc_precision_read_customized(&options->precision, &options->arena, value);
}

static hc_status set_mix_lists(hc_compile_options *options, const char *value) {
    return hc_precision_read_mix_lists(&options->precision, &options->arena, value);
}

static hc_status set_disabled(hc_compile_options *options, const char *value) {
#define X(name, text) text,
    static const char *const names[] = {HC_OPTIMIZATIONS(X) "all", NULL};
#undef X
    hc_word_list list;
    HC_TRY(split(options, value, ",", &list));
    for (size_t i = 0; i < list.count; i++) {
        int choice;
        HC_TRY(choose(list.words[i], names, &choice));
        bool is_all = !names[choice + 1];
        options->disabled |= is_all ? ~0U : 1U << choice;
    }
    return HC_OK;
}

static hc_status set_no_reuse(hc_compile_options *options, const char *value) {
    bool disables;
    HC_TRY(parse_switch(value, &disables));
    return disables ? set_disabled(options, "reuse,in_place") : HC_OK;
}

/* ---- Lists, which are read when the model is known ---- */

static hc_status set_out_nodes(hc_compile_options *options, const char *value) {
    return split(options, value, ";", &options->out_nodes);
}

static hc_status set_output_types(hc_compile_options *options, const char *value) {
    return split(options, value, ";", &options->output_types);
}

static hc_status set_fp16_inputs(hc_compile_options *options, const char *value) {
    return split(options, value, ";", &options->fp16_inputs);
}

static hc_status set_aipp(hc_compile_options *options, const char *value) {
    options->aipp_path = hc_arena_printf(&options->arena, "%s", value);
    return options->aipp_path ? HC_OK : HC_NO_MEMORY;
}

static const struct key {
    const char *flag, *option;
    hc_status (*set)(hc_compile_options *options, const char *value);
} keys[] = {
    {"soc_version", "ge.socVersion", set_soc},
    {"input_format", "ge.inputFormat", set_input_format},
    {"enable_single_stream", "ge.enableSingleStream", set_single_stream},
    {"input_shape", "", set_shapes},
    {"input_shape_range", "", set_shape_ranges},
    {"free_shapes", "", set_free_shapes},
    {"dynamic_batch_size", "", set_batch_gears},
    {"dynamic_image_size", "", set_image_gears},
    {"dynamic_dims", "", set_dims_gears},
    {"out_nodes", "", set_out_nodes},
    {"output_type", "ge.outputDatatype", set_output_types},
    {"input_fp16_nodes", "", set_fp16_inputs},
    {"insert_op_conf", "ge.insertOpFile", set_aipp},
    {"precision_mode", "ge.exec.precision_mode", set_precision},
    {"precision_mode_v2", "ge.exec.precision_mode_v2", set_precision_v2},
    {"keep_dtype", "", set_kept},
    {"customize_dtypes", "ge.customizeDtypes", set_customized},
    {"modify_mixlist", "ge.exec.modify_mixlist", set_mix_lists},
    {"disable_optimizations", "", set_disabled},
    {"disable_reuse_memory", "ge.exec.disableReuseMemory", set_no_reuse},
};

const char *hc_compile_option_name(size_t index) {
    return index < HC_COUNT(keys) ? keys[index].flag : NULL;
}

hc_status hc_compile_option(hc_compile_options *options, const char *name, const char *value) {
    for (const struct key *key = keys; *name && key < keys + HC_COUNT(keys); key++) {
        if (strcmp(name, key->flag) != 0 && strcmp(name, key->option) != 0) continue;
        hc_status status = key->set(options, value);
        return status == HC_OK ? HC_OK : hc_fail_within(status, "%s is \"%.200s\"", name, value);
    }
    return hc_fail(HC_INVALID,
                   "\"%s\" is not an option; there are ge.socVersion, and the names of atc's flags",
                   name);
}

void hc_compile_options_clear(hc_compile_options *options) {
    hc_free(options->shapes.items);
    hc_precision_rules_clear(&options->precision);
    hc_arena_free(&options->arena);
}
