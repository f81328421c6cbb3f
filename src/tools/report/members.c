/* Settling which requests each span is about. */
#include "tools/report/spans.h"

/* ---- Other names for a request ---- */

/* A process's later link replaces its earlier one. */
static hc_status add_link(hc_spans *s, const hc_server_span *span) {
    const hc_fact *from = hc_find_fact(&s->attributes, span->attributes, HC_LINK_FROM);
    const hc_fact *to = hc_find_fact(&s->attributes, span->attributes, HC_LINK_TO);
    if (!from || !to) return HC_OK;

    hc_name key[] = {hc_source_of(s, span)->process, to->name}, index;
    HC_TRY(HC_MAP_ADD(&s->links, key, &index));
    s->links.items[index] = from->name;
    return HC_OK;
}

/* An alias on which processes disagree stands for HC_NO_NAME. */
static hc_status pool_link(hc_spans *s, hc_name link) {
    hc_name process_and_alias[2], index;
    memcpy(process_and_alias, hc_names_text(&s->links.keys, link), sizeof process_and_alias);

    hc_name key[] = {process_and_alias[1]}, id = s->links.items[link];
    size_t count_before = s->agreed_links.count;
    HC_TRY(HC_MAP_ADD(&s->agreed_links, key, &index));
    bool agrees = index == count_before || s->agreed_links.items[index] == id;
    s->agreed_links.items[index] = agrees ? id : HC_NO_NAME;
    return HC_OK;
}

hc_status hc_spans_gather_links(hc_spans *s) {
    HC_FOREACH (span, &s->spans)
        if (hc_source_of(s, span)->role == HC_LINKS) HC_TRY(add_link(s, span));
    for (hc_name link = 0; link < s->links.count; link++) HC_TRY(pool_link(s, link));
    return HC_OK;
}

/* A process's own links win, then its parent's, then any on which all processes agree. */
static hc_name follow_once(const hc_spans *s, uint32_t process, hc_name alias) {
    hc_name anyones[] = {alias}, own[] = {process, alias};
    hc_name parents[] = {s->processes.items[process].parent, alias};
    hc_name agreed = HC_MAP_FIND(&s->agreed_links, anyones);
    if (agreed == HC_NO_NAME) return HC_NO_NAME;

    hc_name link = HC_MAP_FIND(&s->links, own);
    if (link == HC_NO_NAME) link = HC_MAP_FIND(&s->links, parents);
    return link == HC_NO_NAME ? s->agreed_links.items[agreed] : s->links.items[link];
}

/* Links may form a circle. */
static hc_name follow_links(const hc_spans *s, uint32_t process, hc_name alias) {
    enum { LONGEST_CHAIN = 16 };
    hc_name id = alias;
    for (int i = 0; i < LONGEST_CHAIN; i++) {
        hc_name next = follow_once(s, process, id);
        if (next == HC_NO_NAME || next == id) break;
        id = next;
        if (id == alias) break;
    }
    return id;
}

/* ---- Members ---- */

/* Some servers leave the counting of iterations to us. `batches_joined` is by id. */
static hc_status read_members(const hc_spans *s, const hc_server_span *span,
                              uint32_t *batches_joined, hc_members *members) {
    const hc_span_source *source = hc_source_of(s, span);
    hc_fact_list facts = hc_facts_in(&s->attributes, span->attributes);
    members->count = 0;
    HC_FOREACH (fact, &facts) {
        if (fact->kind == HC_SCHEDULED_TOKENS && members->count > 0)
            members->items[members->count - 1].scheduled_tokens = fact->value;
        if (fact->kind != HC_MEMBER) continue;

        hc_member member = {follow_links(s, source->process, fact->name), fact->value};
        if (source->role == HC_SCHEDULES) {
            if (isnan(member.iteration)) member.iteration = batches_joined[member.id];
            batches_joined[member.id]++;
        }
        HC_TRY(HC_PUSH(members, member));
    }
    return HC_OK;
}

hc_status hc_spans_visit(const hc_spans *s, hc_span_visitor *visit, void *context) {
    hc_members members = {0};
    uint32_t *batches_joined =
        hc_alloc_array(s->attributes.ids.entries.count + 1, sizeof(uint32_t));
    hc_status status = batches_joined ? HC_OK : HC_NO_MEMORY;
    for (size_t i = 0; i < s->spans.count && status == HC_OK; i++) {
        status = read_members(s, &s->spans.items[i], batches_joined, &members);
        if (status == HC_OK) status = visit(context, &s->spans.items[i], &members);
    }
    hc_free(members.items);
    hc_free(batches_joined);
    return status;
}

void hc_put_member_ids(hc_writer *out, const hc_spans *s, const hc_members *members) {
    for (size_t i = 0; i < members->count; i++) {
        if (i > 0) hc_put_text(out, ",");
        hc_put_text(out, hc_request_id(s, members->items[i].id));
    }
}
