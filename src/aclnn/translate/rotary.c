/* Rotary embedding. */
#include "aclnn/arguments/rotary.h"

#include <string.h>

#include "ops/compose/broadcast.h"
#include "ops/compose/rotary.h"

static hc_rotation read_rotation(hc_emitter *e, hc_value x, hc_value cosines, hc_value sines,
                                 int64_t mode) {
    (void)HC_DEMAND(e, hc_broadcasts_to(cosines, x) && hc_broadcasts_to(sines, x),
                    "cos and sin must broadcast to %s", HC_SHAPE(x));
    return (hc_rotation){.cosines = hc_emit_expand(e, cosines, x->rank, x->dims),
                         .sines = hc_emit_expand(e, sines, x->rank, x->dims),
                         .pairing = (hc_pairing)mode};
}

/* The even features, and then the odd ones. */
static hc_value deinterleave(hc_emitter *e, hc_value x) {
    int64_t features = x->rank > 0 ? x->dims[x->rank - 1] : 1;
    HC_NEED(e, features % 2 == 0, "the last axis of %s does not divide into pairs", HC_SHAPE(x));
    hc_value pairs = hc_emit_reshape(e, x, HC_LIST(hc_extent(x, 0, x->rank - 1), features / 2, 2));
    return hc_emit_reshape(e, hc_emit_move_axis(e, pairs, 1, 2), x->rank, x->dims);
}

void hc_translate_rotary(hc_emitter *e, const hc_rotary_arguments *a) {
    hc_value x = a->deinterleaves ? deinterleave(e, a->x) : a->x;
    hc_rotation rotation = read_rotation(e, x, a->cos, a->sin, a->mode);
    if (!a->rotate) {
        hc_give(e, a->out, hc_rotate(e, x, rotation));
        return;
    }

    /* The caller's matrix stands for the quarter turn. */
    hc_value turned = HC_OP(e, MatMul, hc_emit_widened(e, x), a->rotate);
    hc_give(e, a->out, HC_OP(e, TwoProducts, x, rotation.cosines, turned, rotation.sines));
}

static hc_value table_gradient(hc_emitter *e, hc_value table, hc_value upstream, hc_value factor) {
    return hc_sum_to_shape(e, HC_OP(e, Mul, hc_emit_widened(e, upstream), factor), table);
}

/* Without x, the gradients of cos and sin are not written. */
void hc_translate_rotary_gradient(hc_emitter *e, const hc_rotary_gradient_arguments *a) {
    hc_rotation rotation = read_rotation(e, a->dy, a->cos, a->sin, a->mode);
    rotation.is_transposed = true;
    hc_give(e, a->dx_out, hc_rotate(e, a->dy, rotation));
    if (!a->x) return;

    HC_ENSURE(e, hc_same_shape(a->x, a->dy), "x and dy differ in shape");
    hc_rotation quarter_turn = read_rotation(e, a->x, hc_emit_number(e, a->x->dtype, 0),
                                             hc_emit_number(e, a->x->dtype, 1), a->mode);
    hc_give(e, a->dcos_out, table_gradient(e, a->cos, a->dy, a->x));
    hc_give(e, a->dsin_out, table_gradient(e, a->sin, a->dy, hc_rotate(e, a->x, quarter_turn)));
}

static hc_pairing read_pairing(hc_emitter *e, const char *name) {
    if (!name || strcmp(name, "half") == 0) return HC_HALVES_APART;
    if (strcmp(name, "interleave") == 0) return HC_NEIGHBOURS;
    (void)HC_DEMAND(e, strcmp(name, "quarter") == 0,
                    "rotaryMode must be half, interleave or quarter");
    return HC_QUARTERS_APART;
}

/* The tables broadcast over the heads, so the layout does not matter. */
void hc_translate_rotate_both(hc_emitter *e, const hc_rotate_both_arguments *a) {
    hc_pairing pairing = read_pairing(e, a->rotary_mode);
    hc_rotation of_query = read_rotation(e, a->query, a->cos, a->sin, pairing);
    hc_rotation of_key = read_rotation(e, a->key, a->cos, a->sin, pairing);
    hc_give(e, a->out, hc_rotate(e, a->query, of_query));
    hc_give(e, a->key_out, hc_rotate(e, a->key, of_key));
}

/* ---- With a table that has a row for each position: its cosines, and then its sines ---- */

/* Multimodal models give each token several positions, and each pair of features follows one of
 * them. The sections say how many pairs follow each: in runs, or else taking turns. */
static int64_t section_of(hc_ints sections, bool take_turns, int64_t pair) {
    int64_t count = (int64_t)sections.count, section = 0;
    if (take_turns) return pair / count < sections.values[pair % count] ? pair % count : 0;
    for (; pair >= sections.values[section]; section++) pair -= sections.values[section];
    return section;
}

/* [tokens, columns] */
static hc_value look_up_angles(hc_emitter *e, const hc_rotate_by_position_arguments *a) {
    hc_value table = a->cos_sin_cache, positions = a->positions;
    if (positions->rank == 1) return HC_OP(e, Gather, table, positions);

    hc_ints sections = a->mrope_section;
    int64_t pairs = table->dims[1] / 2, total = 0;
    HC_NEED(e, positions->rank == 2 && (size_t)positions->dims[0] == sections.count,
            "positions must be a vector, or have a row for each of mropeSection");
    for (size_t i = 0; i < sections.count; i++) {
        HC_NEED(e, sections.values[i] >= 0 && sections.values[i] <= pairs,
                "mropeSection must add up to %lld", (long long)pairs);
        total += sections.values[i];
    }
    HC_NEED(e, total == pairs, "mropeSection must add up to %lld", (long long)pairs);

    hc_value followed;
    int64_t *rows;
    if (!HC_ATTEMPT(e, hc_emit_table(e, ACL_INT64, HC_LIST(2 * pairs), &followed, &rows)))
        return &hc_stand_in;
    for (int64_t pair = 0; pair < pairs; pair++)
        rows[pair] = rows[pairs + pair] = section_of(sections, a->cache_mode, pair);

    hc_value by_column = hc_emit_move_axis(e, HC_OP(e, Gather, positions, followed), 0, 1);
    return HC_OP(e, GatherElements, table, by_column);
}

/* x is [tokens, heads * head_size]. Features past the table's width stay as they are. */
static hc_value rotate_heads(hc_emitter *e, hc_value x, int64_t head_size, hc_rotation rotation) {
    HC_NEED(e,
            x->rank == 2 && x->dims[0] == rotation.cosines->dims[0] && x->dims[1] % head_size == 0,
            "query and key must have a row of whole heads for each position");
    hc_value heads = hc_emit_reshape(e, x, HC_LIST(x->dims[0], x->dims[1] / head_size, head_size));
    int64_t width = 2 * rotation.cosines->dims[2];

    hc_value turned = hc_rotate(e, hc_emit_slice(e, heads, 2, 0, width), rotation);
    turned = HC_OP_WITH(e, Concat, HC_INT("axis", 2), hc_emit_cast(e, turned, x->dtype),
                        hc_emit_slice(e, heads, 2, width, head_size));
    return hc_emit_reshape(e, turned, x->rank, x->dims);
}

void hc_translate_rotate_by_position(hc_emitter *e, const hc_rotate_by_position_arguments *a) {
    hc_value table = a->cos_sin_cache;
    int64_t width = table->rank == 2 ? table->dims[1] : 0;
    HC_ENSURE(e, width > 0 && width % 2 == 0 && width <= a->head_size,
              "cosSinCache must be a matrix whose width is even, and at most headSize");

    hc_value angles = hc_emit_on_axis(e, &hc_op_Unsqueeze, look_up_angles(e, a), 1);
    hc_rotation rotation = {.cosines = hc_emit_slice(e, angles, 2, 0, width / 2),
                            .sines = hc_emit_slice(e, angles, 2, width / 2, width),
                            .pairing = a->is_neox_style ? HC_HALVES_APART : HC_NEIGHBOURS};
    hc_give(e, a->query_out, rotate_heads(e, a->query, a->head_size, rotation));
    hc_give(e, a->key_out, rotate_heads(e, a->key, a->head_size, rotation));
}
