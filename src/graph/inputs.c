/* The options that shape a model's inputs: ranges, gears, types and AIPP. */
#include "graph/aipp/aipp.h"
#include "graph/interface.h"
#include "ops/operators.h"

static hc_status find_input(const hc_graph *graph, const char *flag, const char *name,
                            size_t *index) {
    hc_status status =
        hc_ports_find(graph->inputs.items, graph->inputs.count, "input", name, index);
    return status == HC_OK ? HC_OK : hc_fail_within(status, "--%s", flag);
}

static bool is_fixed_at(const hc_shape_range *range, int d) {
    return range->low[d] == range->high[d];
}

static bool replaces_a_size(const hc_shape_range *given, const hc_shape_range *own) {
    for (int d = 0; d < own->rank; d++)
        if (is_fixed_at(own, d) && !(is_fixed_at(given, d) && given->low[d] == own->low[d]))
            return true;
    return false;
}

/* An export often fixes a size only because its example had one. Whether another will do is for
 * the nodes to say. A built graph has already folded what follows from its sizes. */
static hc_status take_shape(const hc_graph *source, hc_compile_options *options, hc_port *port,
                            const hc_shape_range *given) {
    if (given->rank == HC_ANY_RANK) return HC_OK;
    bool has_rank = port->range.rank == HC_ANY_RANK || port->range.rank == given->rank;
    bool replaces = has_rank && replaces_a_size(given, &port->range);
    HC_REQUIRE(has_rank && !(replaces && source->is_strict), HC_INVALID,
               "input \"%s\": --input_shape gives %s, and the model has %s", port->name,
               HC_RANGE(given), HC_RANGE(&port->range));

    if (replaces) {
        hc_compile_note(options, "input \"%s\" was exported as %s, and --input_shape makes it %s",
                        port->name, HC_RANGE(&port->range), HC_RANGE(given));
        options->replaces_sizes = true;
    }
    port->range = *given;
    return HC_OK;
}

/* Leaves in `named` the input that each entry of --input_shape names. */
static hc_status choose_ranges(const hc_graph *source, hc_compile_options *options, hc_port *ports,
                               size_t *named) {
    bool has_gears = options->gears.count > 0;
    HC_REQUIRE(!source->is_strict || !has_gears, HC_INVALID,
               "a built graph's shapes are fixed, so it cannot have gears");
    for (size_t i = 0; i < options->shapes.count; i++) {
        HC_TRY(find_input(source, "input_shape", options->shapes.items[i].name, &named[i]));
        HC_TRY(take_shape(source, options, &ports[named[i]], &options->shapes.items[i].range));
    }
    if (options->frees_shapes && !has_gears) return HC_OK;

    for (size_t i = 0; i < source->inputs.count; i++) {
        bool is_given = hc_range_is_fixed(&ports[i].range);
        for (size_t n = 0; !is_given && n < options->shapes.count; n++) is_given = named[n] == i;
        HC_REQUIRE(is_given, HC_INVALID,
                   "input \"%s\": its shape, %s, is not fixed; set it with "
                   "--input_shape=\"%s:...\", where -1 leaves a dimension free",
                   ports[i].name, HC_RANGE(&ports[i].range), ports[i].name);
    }
    return HC_OK;
}

/* The variable dimensions take the key's numbers in the order of --input_shape. */
static hc_status fill_gear(hc_compile_options *options, const int64_t *key, const size_t *named,
                           hc_shape_range *shapes) {
    const hc_gears *gears = &options->gears;
    size_t taken = 0;
    for (size_t n = 0; n < options->shapes.count; n++) {
        const hc_named_shape *given = &options->shapes.items[n];
        hc_shape_range *shape = &shapes[named[n]];
        for (int d = 0; d < shape->rank; d++)
            if (!is_fixed_at(shape, d))
                shape->low[d] = shape->high[d] = key[taken++ % gears->width];

        bool lacks_width = gears->kind == HC_IMAGE_GEARS && taken % 2 != 0;
        HC_REQUIRE(shape->rank != HC_ANY_RANK && !lacks_width, HC_INVALID,
                   "input \"%s\": %s does not suit these gears", given->name,
                   HC_RANGE(&given->range));
        HC_TRY(hc_range_check(shape));
        HC_REQUIRE(hc_ranges_intersect(shape, &given->range), HC_INVALID,
                   "input \"%s\": a gear gives it %s, and --input_shape allows %s", given->name,
                   HC_RANGE(shape), HC_RANGE(&given->range));
    }

    HC_REQUIRE_CODED(options, taken > 0, "E10031",
                     "there are gears, and no -1 in --input_shape for them to fill");
    HC_REQUIRE(gears->kind != HC_DIMS_GEARS || taken == gears->width, HC_INVALID,
               "each gear has %zu numbers, and --input_shape has %zu variable dimensions",
               gears->width, taken);
    return HC_OK;
}

/* Each block of dynamic AIPP adds an input. */
static size_t shapes_per_gear(const hc_copier *c, const hc_compile_options *options,
                              const hc_aipp_list *aipp) {
    size_t inputs = c->from->inputs.count;
    for (size_t i = 0; i < aipp->count; i++) inputs += hc_aipp_is_dynamic(aipp->blocks[i]);
    return inputs + hc_interface_output_count(c->from, options);
}

/* Leaves each port with the range that its gears span. */
static hc_status add_gears(hc_copier *c, hc_compile_options *options, hc_port *ports,
                           const size_t *named, size_t stride) {
    hc_gears *gears = &c->to->gears;
    size_t inputs = c->from->inputs.count;
    *gears = options->gears;
    gears->keys =
        hc_arena_copy(&c->to->arena, gears->keys, gears->count * gears->width * sizeof(int64_t));
    gears->shapes = hc_arena_alloc(&c->to->arena, gears->count * stride, sizeof(hc_shape_range));
    if (!gears->keys || !gears->shapes) return HC_NO_MEMORY;
    if (gears->count == 0) return HC_OK;

    for (size_t g = 0; g < gears->count; g++) {
        hc_shape_range *shapes = gears->shapes + g * stride;
        for (size_t i = 0; i < inputs; i++) shapes[i] = ports[i].range;
        HC_TRY(fill_gear(options, gears->keys + g * gears->width, named, shapes));
    }

    for (size_t i = 0; i < inputs; i++) {
        ports[i].range = gears->shapes[i];
        for (size_t g = 1; g < gears->count; g++)
            hc_range_include(&ports[i].range, &gears->shapes[g * stride + i]);
    }
    return HC_OK;
}

static hc_status find_aipp_input(hc_attrs settings, const hc_port *ports, size_t count,
                                 size_t *index) {
    const char *name = hc_attr_string(settings, "related_input_name", NULL);
    if (name) return hc_ports_find(ports, count, "input", name, index);

    double position = hc_attr_real(settings, "related_input_rank", 0);
    HC_REQUIRE(position >= 0 && position < (double)count, HC_INVALID,
               "related_input_rank is %g, and the model has %zu inputs", position, count);
    *index = (size_t)position;
    return HC_OK;
}

static hc_status apply_aipp(hc_copier *c, hc_compile_options *options, hc_attrs settings,
                            size_t stride, hc_port *ports, hc_node_spec *adapters) {
    size_t index;
    HC_TRY(find_aipp_input(settings, ports, c->from->inputs.count, &index));
    hc_port *port = &ports[index];
    HC_REQUIRE(!adapters[index].op, HC_INVALID,
               "\"%s\" has another block, or is in --input_fp16_nodes", port->name);

    const hc_gears *gears = &c->to->gears;
    HC_TRY(hc_aipp_fit(&options->arena, &settings, port));
    HC_TRY(hc_aipp_source_shape(settings, &port->range));
    for (size_t g = 0; g < gears->count; g++)
        HC_TRY(hc_aipp_source_shape(settings, &gears->shapes[g * stride + index]));

    adapters[index] = (hc_node_spec){.op = &hc_op_Aipp, .attrs = settings};
    port->dtype = ACL_UINT8;
    port->format = hc_aipp_is_dynamic(settings) ? ACL_FORMAT_ND : ACL_FORMAT_NHWC;
    port->has_aipp = true;
    port->has_chroma_rows = hc_aipp_has_chroma_rows(settings);
    return HC_OK;
}

/* An adapter is a node between what the caller gives and what the model takes. */
static hc_status choose_adapters(hc_copier *c, hc_compile_options *options,
                                 const hc_aipp_list *aipp, hc_port *ports, hc_node_spec *adapters) {
    for (size_t n = 0; n < options->fp16_inputs.count; n++) {
        size_t i;
        HC_TRY(find_input(c->from, "input_fp16_nodes", options->fp16_inputs.words[n], &i));
        hc_dtype own = c->from->inputs.items[i].dtype;
        HC_REQUIRE(hc_dtype_is_float(own), HC_INVALID, "--input_fp16_nodes: \"%s\" is %s",
                   ports[i].name, hc_dtype_name(own));

        adapters[i].op = &hc_op_Cast;
        HC_TRY(hc_attrs_merge(&options->arena, HC_NO_ATTRS, HC_ATTRS(HC_INT("to", own)),
                              &adapters[i].attrs));
        ports[i].dtype = ACL_FLOAT16;
    }

    size_t stride = shapes_per_gear(c, options, aipp);
    for (size_t i = 0; i < aipp->count; i++) {
        hc_status status = apply_aipp(c, options, aipp->blocks[i], stride, ports, adapters);
        if (status != HC_OK)
            return hc_fail_within(status, "%s, block %zu", options->aipp_path, i + 1);
    }
    return HC_OK;
}

static void label_format(const hc_compile_options *options, hc_port *port) {
    int rank = options->input_format == ACL_FORMAT_NCDHW ? 5 : 4;
    if (options->has_input_format && options->input_format != ACL_FORMAT_ND &&
        port->range.rank == rank && !port->has_aipp)
        port->format = options->input_format;
}

/* The input for the parameters of dynamic AIPP, which is the same in every gear. */
static hc_status add_aipp_input(hc_copier *c, hc_compile_options *options, const hc_port *images,
                                size_t stride, hc_graph_value **given) {
    const hc_gears *gears = &c->to->gears;
    size_t index = c->to->inputs.count;
    hc_port port;
    HC_TRY(hc_aipp_parameter_port(&options->arena, images, index - c->from->inputs.count, &port));
    for (size_t g = 0; g < gears->count; g++) gears->shapes[g * stride + index] = port.range;
    return hc_graph_add_open_input(c->to, port, given);
}

static hc_status add_adapter(hc_copier *c, hc_compile_options *options, const hc_port *port,
                             hc_node_spec adapter, size_t stride) {
    hc_graph_value **seen_by_model = &c->copies[port->value->index];
    hc_graph_value *inputs[2] = {*seen_by_model};
    adapter = hc_unary_node(adapter.op, port->name, adapter.attrs, inputs);
    if (hc_port_has_dynamic_aipp(port))
        HC_TRY(add_aipp_input(c, options, port, stride, &inputs[adapter.input_count++]));
    return hc_graph_add_node(c->to, &adapter, seen_by_model);
}

hc_status hc_interface_add_inputs(hc_copier *c, hc_compile_options *options) {
    size_t count = c->from->inputs.count;
    hc_port *ports = hc_arena_copy(&options->arena, c->from->inputs.items, count * sizeof *ports);
    hc_node_spec *adapters = hc_arena_alloc(&options->arena, count, sizeof *adapters);
    size_t *named = hc_arena_alloc(&options->arena, options->shapes.count, sizeof *named);
    if (!ports || !adapters || !named) return HC_NO_MEMORY;

    hc_aipp_list aipp = {0};
    if (options->aipp_path) HC_TRY(hc_aipp_read(options->aipp_path, &options->arena, &aipp));
    size_t stride = shapes_per_gear(c, options, &aipp);

    HC_TRY(choose_ranges(c->from, options, ports, named));
    HC_TRY(add_gears(c, options, ports, named, stride));
    HC_TRY(choose_adapters(c, options, &aipp, ports, adapters));

    for (size_t i = 0; i < count; i++) {
        label_format(options, &ports[i]);
        HC_TRY(hc_graph_add_open_input(c->to, ports[i], &c->copies[ports[i].value->index]));
    }
    for (size_t i = 0; i < count; i++)
        if (adapters[i].op) HC_TRY(add_adapter(c, options, &ports[i], adapters[i], stride));
    return HC_OK;
}
