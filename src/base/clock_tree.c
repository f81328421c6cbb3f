#include "base/clock_tree.h"

#include <string.h>

#include "base/recycle.h"

/* A node fits 128 bytes, the smallest recycled block. */
enum { WIDTH_BITS = 3, WIDTH = 1 << WIDTH_BITS };

/* A child may be lower than its place allows, and then covers the start of that place. */
struct hc_clock {
    hc_object object;
    int height; /* 0 for a leaf */
    atomic_bool is_published;
    union {
        uint64_t counts[WIDTH];
        hc_clock *children[WIDTH];
    };
};

/* How many slots each entry of a node covers. */
static uint32_t entry_span(int height) {
    return UINT32_C(1) << (WIDTH_BITS * height);
}

static int height_for(uint32_t slot) {
    int height = 0;
    while (slot >= entry_span(height + 1)) height++;
    return height;
}

uint64_t hc_clock_count(const hc_clock *clock, uint32_t slot) {
    while (clock && slot < entry_span(clock->height + 1)) {
        if (clock->height == 0) return clock->counts[slot];
        uint32_t span = entry_span(clock->height);
        clock = clock->children[slot / span];
        slot %= span;
    }
    return 0;
}

/* ---- Making nodes ---- */

static void release_all(hc_clock *const *children) {
    for (int i = 0; i < WIDTH; i++) hc_release(children[i]);
}

static void destroy_node(void *self) {
    hc_clock *node = self;
    if (node->height > 0) release_all(node->children);
    hc_recycled_free(node, sizeof *node);
}

static hc_clock *create_node(int height) {
    hc_clock *node = hc_recycled_alloc(sizeof *node);
    if (!node) return NULL;
    hc_object_init(&node->object, destroy_node);
    node->height = height;
    return node;
}

/* The clock's child, were the clock of that height. */
static hc_clock *child_of(hc_clock *clock, int height, int index) {
    if (clock && clock->height == height) return clock->children[index];
    return index == 0 ? clock : NULL;
}

static hc_status raise_leaf(const hc_clock *leaf, hc_stamp stamp, hc_clock **raised) {
    hc_clock *node = *raised = create_node(0);
    if (!node) return HC_NO_MEMORY;
    if (leaf) memcpy(node->counts, leaf->counts, sizeof node->counts);
    node->counts[stamp.slot] = stamp.count;
    return HC_OK;
}

static hc_status raise_path(hc_clock *clock, hc_stamp stamp, hc_clock **raised) {
    int height = HC_MAX(clock ? clock->height : 0, height_for(stamp.slot));
    if (height == 0) return raise_leaf(clock, stamp, raised);

    int index = (int)(stamp.slot / entry_span(height));
    stamp.slot %= entry_span(height);
    hc_clock *changed;
    HC_TRY(raise_path(child_of(clock, height, index), stamp, &changed));

    hc_clock *node = *raised = create_node(height);
    if (!node) {
        hc_release(changed);
        return HC_NO_MEMORY;
    }
    for (int i = 0; i < WIDTH; i++)
        node->children[i] = i == index ? changed : hc_retain(child_of(clock, height, i));
    return HC_OK;
}

hc_status hc_clock_raise(hc_clock *clock, hc_stamp stamp, hc_clock **raised) {
    if (hc_clock_count(clock, stamp.slot) < stamp.count) return raise_path(clock, stamp, raised);
    *raised = hc_retain(clock);
    return HC_OK;
}

/* ---- Merging. Where one side has it all, its node is used, so that they go on sharing. ---- */

static hc_status merge_leaves(hc_clock *a, hc_clock *b, hc_clock **merged) {
    bool a_has_more = false, b_has_more = false;
    for (int i = 0; i < WIDTH; i++) {
        a_has_more |= a->counts[i] > b->counts[i];
        b_has_more |= b->counts[i] > a->counts[i];
    }
    if (!a_has_more || !b_has_more) {
        *merged = hc_retain(a_has_more ? a : b);
        return HC_OK;
    }

    hc_clock *node = *merged = create_node(0);
    if (!node) return HC_NO_MEMORY;
    for (int i = 0; i < WIDTH; i++) node->counts[i] = HC_MAX(a->counts[i], b->counts[i]);
    return HC_OK;
}

static bool has_children(const hc_clock *node, int height, hc_clock *const *children) {
    return node->height == height && memcmp(node->children, children, sizeof node->children) == 0;
}

static hc_status merge_children(hc_clock *a, hc_clock *b, int height, hc_clock **merged) {
    hc_clock *children[WIDTH] = {0};
    hc_status status = HC_OK;
    for (int i = 0; i < WIDTH && status == HC_OK; i++)
        status = hc_clock_merge(child_of(a, height, i), child_of(b, height, i), &children[i]);

    *merged = NULL;
    if (status == HC_OK && has_children(b, height, children)) {
        *merged = hc_retain(b);
    } else if (status == HC_OK && has_children(a, height, children)) {
        *merged = hc_retain(a);
    } else if (status == HC_OK && (*merged = create_node(height))) {
        memcpy((*merged)->children, children, sizeof children);
        return HC_OK;
    }
    release_all(children);
    return *merged ? HC_OK : HC_NO_MEMORY;
}

hc_status hc_clock_merge(hc_clock *a, hc_clock *b, hc_clock **merged) {
    if (a == b || !a || !b) {
        *merged = hc_retain(a ? a : b);
        return HC_OK;
    }
    int height = HC_MAX(a->height, b->height);
    return height == 0 ? merge_leaves(a, b, merged) : merge_children(a, b, height, merged);
}

/* A node is marked last, so that the mark vouches for all below it. */
void hc_clock_publish(hc_clock *clock, _Atomic uint64_t *table) {
    if (!clock || clock->is_published) return;
    for (int i = 0; i < WIDTH; i++) {
        if (clock->height == 0)
            hc_atomic_raise(&table[i], clock->counts[i]);
        else if (clock->children[i])
            hc_clock_publish(clock->children[i], table + (size_t)i * entry_span(clock->height));
    }
    atomic_store_explicit(&clock->is_published, true, memory_order_release);
}
