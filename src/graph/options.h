/* The conversion options, which atc, the graph builder and the commands share. They own
 * copies of their text. A value that will not do gives HC_INVALID, and the message quotes it. */
#pragma once

#include "base/soc.h"
#include "graph/precision/rules.h"

typedef struct hc_named_shape {
    const char *name;
    hc_shape_range range;
    bool is_from_range_flag;
} hc_named_shape;

typedef struct hc_word_list {
    size_t count;
    char **words;
} hc_word_list;

/* In words, such as "float16". */
typedef struct hc_precision_choice {
    const char *here, *on_chip, *soc;
    bool has_exceptions; /* from --keep_dtype or --customize_dtypes */
} hc_precision_choice;

/* Any member may be NULL. */
typedef struct hc_compile_listener {
    /* Hears of every such node before the conversion fails with HC_UNKNOWN_OPERATOR. The type is
     * written as domain::opset::name. */
    void (*unsupported)(void *context, const char *node, const char *type);
    void (*note)(void *context, const char *text);
    void (*precision)(void *context, const hc_precision_choice *choice);
    void (*progress)(void *context, const char *activity, size_t done, size_t total);
    void *context;
} hc_compile_listener;

/* Zeroed, it has the defaults. */
typedef struct hc_compile_options {
    hc_arena arena;
    const hc_soc *soc;
    bool has_input_format;
    aclFormat input_format;
    bool multi_stream;
    unsigned disabled;
    HC_VECTOR(hc_named_shape) shapes;
    bool frees_shapes; /* what the model leaves open needs no entry in `shapes` */
    bool
        replaces_sizes; /* set by the conversion, if `shapes` changes a size that the model fixes */
    hc_gears gears;     /* with keys only */
    hc_word_list out_nodes, output_types, fp16_inputs;
    const char *aipp_path;
    const char *precision_modes[2]; /* what the two flags for precision chose, or NULL */
    hc_precision_rules precision;
    bool only_marks_precision; /* nodes get theirs, and nothing is rounded */
    bool allows_bfloat16;
    hc_compile_listener listener;
    const char *detail_code; /* after a failure: the vendor's code for it, or NULL */
} hc_compile_options;

/* `key` is an atc flag's name, or the "ge." option that means the same. */
hc_status hc_compile_option(hc_compile_options *options, const char *key, const char *value);
/* The flags' names, and NULL past the last. */
const char *hc_compile_option_name(size_t index);
void hc_compile_options_clear(hc_compile_options *options);

void hc_compile_note(const hc_compile_options *options, const char *format, ...) HC_PRINTF(2, 3);
void hc_compile_progress(const hc_compile_options *options, const char *activity, size_t done,
                         size_t total);

/* Fails with one of the vendor's detail codes. */
#define HC_REQUIRE_CODED(options, condition, code, ...)                                            \
    HC_REQUIRE(condition, ((options)->detail_code = (code), HC_INVALID), __VA_ARGS__)
