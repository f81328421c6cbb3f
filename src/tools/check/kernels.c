#include "tools/check/kernels.h"

#include "ascendc/launch.h"
#include "tools/check/tasks.h"

/* NULL if the checker had no memory for them. */
static const hc_run_notes *notes_of(const hc_run *run) {
    const hc_run_notes *notes = run->slots[HC_CHECKER];
    return notes && notes->submitted ? notes : NULL;
}

/* One that an argument named, though the host may have released it since. */
static hc_block *find_block(const hc_run_notes *notes, hc_shadow *s, size_t offset) {
    const hc_note *owner = notes->captured ? notes->captured : notes->submitted;
    return hc_block_list_find(&owner->blocks, s, offset);
}

static void narrow_extent(hc_place place, size_t *low, size_t *high, const hc_run *run) {
    hc_shadow *s = hc_shadow_of(place.allocation);
    if (!s || !notes_of(run)) return;
    hc_check_lock();
    const hc_block *block = find_block(notes_of(run), s, place.offset);
    if (s->kind == HC_MEMORY_POOL) block = hc_block_at(s, place.offset);
    *low = block ? block->low : 0;
    *high = block ? block->low + block->size : s->size;
    hc_check_unlock();
}

static hc_actor actor_in_kernel(hc_kernel_site site, hc_actor launcher) {
    const hc_site *at = site.call ? hc_site_in_kernel(site.call, site.instruction) : NULL;
    return (hc_actor){.site = at, .stream = HC_HOST, .thread = launcher.thread};
}

static void hazard_found(const hc_hazard *hazard, const hc_run *run) {
    const hc_run_notes *notes = notes_of(run);
    if (!notes) return;
    hc_actor launcher = hc_current_actor(notes);
    hc_actor now = actor_in_kernel(hazard->sites[0], launcher);
    hc_actor earlier = actor_in_kernel(hazard->sites[1], launcher);

    /* So that a warning at a place does not stand for a later error there. */
    hc_actor second = earlier;
    if (hazard->is_warning) second.captured_at = now.site;
    json_t *finding = hc_finding_begin(hazard->kind, now, second);
    if (!finding) return;

    hc_finding_set_severity(finding, hazard->is_warning ? "warning" : "error");
    hc_finding_add(finding, now, "%s", hazard->roles[0]);
    if (earlier.site) hc_finding_add(finding, earlier, "%s", hazard->roles[1]);
    hc_finding_add(finding, launcher, "the kernel was launched");
    hc_finding_end(finding, hazard->advice, "%s", hazard->message);
}

static void check_input(hc_use use) {
    /* Kernels read whole blocks of 32 bytes, so the last may end in padding. */
    size_t low = use.shape.low, padding = (use.shape.run - 1) % HC_ASC_BLOCK_BYTES;
    size_t end = HC_MIN(use.shape.high - padding, use.shadow->size);
    if (low >= end) return;
    use.shape = hc_shape_dense(low, end - low);
    hc_written_check(&use);
}

static void touched(hc_place place, size_t size, hc_touch how, const hc_run *run) {
    const hc_run_notes *notes = notes_of(run);
    hc_shadow *s = hc_shadow_of(place.allocation);
    if (!notes || !s) return;
    bool writes = how == HC_TOUCH_WRITE || how == HC_TOUCH_UNSEEN;
    hc_use use = {.shadow = s,
                  .kind = writes ? HC_USE_WRITE : HC_USE_READ,
                  .actor = hc_current_actor(notes),
                  .moment = &notes->submitted->moment};

    hc_check_lock();
    for (size_t low = place.offset, high = low + size; low < high; low = use.shape.high) {
        use.block = find_block(notes, s, low);
        size_t end = use.block ? HC_MIN(high, use.block->low + use.block->size) : high;
        use.shape = hc_shape_dense(low, end - low);

        if (how != HC_TOUCH_UNSEEN) hc_history_add(&use);
        if (how == HC_TOUCH_INPUT) check_input(use);
        if (!use.block) use.block = hc_block_at(s, low); /* found through a table of pointers */
        if (writes) hc_written_add(&use);
    }
    hc_check_unlock();
}

void hc_kernels_start_checking(void) {
    static const hc_kernel_checker checker = {
        .narrow_extent = narrow_extent, .hazard_found = hazard_found, .touched = touched};
    hc_kernels_checked_by = &checker;
}
