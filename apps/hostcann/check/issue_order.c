#include "check/issue_order.h"

#include <stdlib.h>

#include "check/findings.h"

enum { MOST_SWITCHES_SHOWN = 4 };

/* One end of a switch. Sorted, each comes before the next of its communicator. */
typedef struct node {
    collective at;
    size_t of_switch;
    bool is_target;
    enum { UNSEEN, ON_PATH, CLEARED } state;
    int edges_followed;
} node;

typedef struct graph {
    node *nodes;
    size_t *targets; /* by switch: the index of its later end */
    size_t *path;
    size_t count, depth;
} graph;

bool issue_order_add(issue_order *order, const json_t *line) {
    char key[48];
    snprintf(key, sizeof key, "%lld %lld", number_of(line, "pid"), number_of(line, "id"));
    if (!order->sites) order->sites = json_object();
    json_t *sites = json_object_get(line, "sites");
    if (sites && !json_object_get(order->sites, key)) json_object_set(order->sites, key, sites);

    json_int_t ends[4] = {0};
    json_unpack(json_object_get(line, "switch"), "[IIII]", &ends[0], &ends[1], &ends[2], &ends[3]);
    order->has_news = true;
    group_switch one = {.from = {.group = (uint64_t)ends[0], .index = (uint64_t)ends[1]},
                        .to = {.group = (uint64_t)ends[2], .index = (uint64_t)ends[3]},
                        .pid = (int)number_of(line, "pid"),
                        .device = (int)number_of(line, "device"),
                        .runner = (int)number_of(line, "runner"),
                        .sites = json_object_get(order->sites, key)};
    return HC_PUSH(&order->switches, one) == HC_OK;
}

/* Within one collective, the switches that lead to it come before those that leave it. */
static int by_collective(const void *left, const void *right) {
    const node *a = left, *b = right;
    if (a->at.group != b->at.group) return a->at.group < b->at.group ? -1 : 1;
    if (a->at.index != b->at.index) return a->at.index < b->at.index ? -1 : 1;
    return b->is_target - a->is_target;
}

static void fill_graph(graph *g, const issue_order *order) {
    for (size_t i = 0; i < order->switches.count; i++) {
        const group_switch *s = &order->switches.items[i];
        g->nodes[2 * i] = (node){.at = s->from, .of_switch = i};
        g->nodes[2 * i + 1] = (node){.at = s->to, .of_switch = i, .is_target = true};
    }
    qsort(g->nodes, g->count, sizeof(node), by_collective);
    for (size_t i = 0; i < g->count; i++)
        if (g->nodes[i].is_target) g->targets[g->nodes[i].of_switch] = i;
}

/* A node leads to the other end of its switch, and to the next of its communicator. */
static bool follow_edge(graph *g, size_t from, size_t *to) {
    node *n = &g->nodes[from];
    if (n->edges_followed == 0) {
        n->edges_followed++;
        *to = g->targets[n->of_switch];
        if (!n->is_target) return true;
    }
    *to = from + 1;
    return n->edges_followed++ == 1 && *to < g->count && g->nodes[*to].at.group == n->at.group;
}

/* Depth first. On success, the cycle is the part of the path from *start on. */
static bool find_cycle_from(graph *g, size_t root, size_t *start) {
    g->path[g->depth++] = root;
    g->nodes[root].state = ON_PATH;
    while (g->depth > 0) {
        size_t next, last = g->path[g->depth - 1];
        if (!follow_edge(g, last, &next)) {
            g->nodes[last].state = CLEARED;
            g->depth--;
        } else if (g->nodes[next].state == UNSEEN) {
            g->nodes[next].state = ON_PATH;
            g->path[g->depth++] = next;
        } else if (g->nodes[next].state == ON_PATH) {
            for (*start = 0; g->path[*start] != next;) ++*start;
            return true;
        }
    }
    return false;
}

static void add_sites(json_t *sites, const group_switch *s) {
    for (size_t i = 0; i < json_array_size(s->sites); i++) {
        json_t *site = json_deep_copy(json_array_get(s->sites, i));
        collective c = i == 0 ? s->from : s->to;
        json_object_set_new(
            site, "role",
            json_sprintf("%s %d of process %d issues number %llu of communicator %04x",
                         i == 0 ? "device" : "then device", s->device, s->pid,
                         (unsigned long long)c.index + 1, (unsigned)(c.group & 0xFFFF)));
        json_array_append_new(sites, site);
    }
}

/* So that one mistake in a loop is one finding. */
static void forget_group(issue_order *order, uint64_t group) {
    size_t kept = 0;
    HC_FOREACH (s, &order->switches)
        if (s->from.group != group && s->to.group != group) order->switches.items[kept++] = *s;
    order->switches.count = kept;
}

static json_t *describe_cycle(const graph *g, size_t start, const issue_order *order) {
    json_t *sites = json_array();
    const group_switch *first = NULL;
    for (size_t i = start, shown = 0; i < g->depth && shown < MOST_SWITCHES_SHOWN; i++) {
        const node *n = &g->nodes[g->path[i]];
        size_t next = g->path[i + 1 < g->depth ? i + 1 : start];
        if (n->is_target || next != g->targets[n->of_switch]) continue;
        if (shown++ == 0) first = &order->switches.items[n->of_switch];
        add_sites(sites, &order->switches.items[n->of_switch]);
    }

    assert(first);
    return json_pack(
        "{ss ss si si si so ss ss}", "kind", "collective-order", "severity", "error", "count", 1,
        "pid", first->pid, "runner", first->runner, "sites", sites, "message",
        "ranks issue collectives on different communicators in different orders, so "
        "each could wait for the other",
        "suggestion", "Have every rank make its calls on all communicators in the same order.");
}

json_t *issue_order_find_disagreement(issue_order *order) {
    if (!order->has_news || order->switches.count == 0) return NULL;
    size_t count = 2 * order->switches.count;
    graph g = {.nodes = hc_alloc_array(count, sizeof(node)),
               .targets = hc_alloc_array(count, sizeof(size_t)),
               .path = hc_alloc_array(count, sizeof(size_t)),
               .count = count};
    bool has_memory = g.nodes && g.targets && g.path;
    if (has_memory) fill_graph(&g, order);

    json_t *finding = NULL;
    for (size_t root = 0, start; has_memory && !finding && root < count; root++) {
        if (g.nodes[root].state != UNSEEN || !find_cycle_from(&g, root, &start)) continue;
        finding = describe_cycle(&g, start, order);
        forget_group(order, g.nodes[g.path[start]].at.group);
    }

    order->has_news = finding || !has_memory;
    hc_free(g.nodes);
    hc_free(g.targets);
    hc_free(g.path);
    return finding;
}

void issue_order_end(issue_order *order) {
    hc_free(order->switches.items);
    json_decref(order->sites);
}
