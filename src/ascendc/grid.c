#include "ascendc/grid.h"

#include <string.h>

#include "ascendc/local.h"
#include "ascendc/order.h"
#include "ascendc/peers.h"
#include "ascendc/queue.h"
#include "base/float_mode.h"
#include "base/parallel.h"
#include "base/settings.h"
#include "memory/pages.h"

enum { USUAL_CUBE_CORES = 20, MOST_CUBE_CORES = 32, VECTORS_PER_CUBE = 2 };
enum { MOST_CORES = MOST_CUBE_CORES * (1 + VECTORS_PER_CUBE) };
/* How long every core may poll memory that does not change. The host may be about to write it. */
#define POLLING_LIMIT (3 * HC_SECOND)

int32_t hc_asc_cube_core_count(void) {
    const hc_soc *soc = hc_settings_get()->soc;
    bool is_modelled = soc->family == HC_SOC_910B || soc->family == HC_SOC_910_93;
    return is_modelled && soc->ai_cores ? HC_MIN(soc->ai_cores, MOST_CUBE_CORES) : USUAL_CUBE_CORES;
}

/* ---- Cores, which are kept for later launches ---- */

static struct {
    hc_spinlock lock;
    hc_core *first;
    int count;
} spares;

static void destroy_core(hc_core *core) {
    hc_fibre_destroy(&core->fibre);
    if (core->memory) hc_pages_unmap(core->memory, hc_local_size());
    if (core->shadow) hc_pages_unmap((char *)core->shadow, hc_local_shadow_size());
    hc_free(core->buffers.items);
    hc_free(core->scratch.items);
    hc_free(core);
}

static hc_status equip(hc_core *core, bool is_checked) {
    if (!core->fibre.stack) HC_TRY(hc_fibre_create(&core->fibre));
    if (!core->memory) core->memory = hc_pages_map(hc_local_size(), 0, true);
    if (is_checked && !core->shadow)
        core->shadow = (struct hc_local_shadow *)hc_pages_map(hc_local_shadow_size(), 0, true);
    return core->memory && (core->shadow || !is_checked) ? HC_OK : HC_NO_MEMORY;
}

static hc_core *take_core(bool is_checked) {
    hc_spin_lock(&spares.lock);
    hc_core *core = spares.first;
    if (core) {
        spares.first = core->next_spare;
        spares.count--;
    }
    hc_spin_unlock(&spares.lock);

    if (!core) core = hc_alloc(sizeof *core);
    if (core && equip(core, is_checked) != HC_OK) {
        destroy_core(core);
        return NULL;
    }
    return core;
}

static void give_back(hc_core *core) {
    hc_free(core->peer_clocks);
    hc_spin_lock(&spares.lock);
    bool is_kept = spares.count < MOST_CORES && !hc_alloc_is_audited;
    if (is_kept) {
        core->next_spare = spares.first;
        spares.first = core;
        spares.count++;
    }
    hc_spin_unlock(&spares.lock);
    if (!is_kept) destroy_core(core);
}

/* ---- One block on one core ---- */

static void run_block(void) {
    hc_core *core = hc_current_core;
    hc_fibre_arrive(&core->fibre);
    const hc_grid_plan *plan = core->grid->plan;
    hc_float_mode_reset();
    plan->kernel.invoke(plan->kernel.function, plan->values);

    if (core->grid->is_checked) {
        hc_flags_check_paired(core);
        hc_buffers_check_freed(core);
    }
    core->has_worked = true;
    hc_core_yield(core, HC_CORE_DONE);
}

/* NULL if no block is left, or the launch has failed. */
static hc_core *start_next(hc_grid *grid) {
    if (grid->status != HC_OK || grid->next_core >= grid->core_count) return NULL;
    uint32_t number = grid->next_core++;
    if (number >= grid->core_count) return NULL;
    hc_core *core = take_core(grid->is_checked);
    if (!core) {
        hc_grid_fail(grid, HC_NO_MEMORY);
        return NULL;
    }

    memset(&core->grid, 0, sizeof *core - offsetof(hc_core, grid));
    core->buffers.count = 0;
    core->grid = grid;
    core->number = number;
    core->epochs[HC_PIPE_S] = 1;

    uint32_t per_block = grid->cubes_per_block + grid->vectors_per_block;
    bool is_cube = number % per_block < grid->cubes_per_block;
    core->state =
        (hc_asc_state){.block = number / per_block,
                       .block_count = grid->plan->blocks,
                       .sub_block = is_cube ? 0 : number % per_block - grid->cubes_per_block,
                       .vectors_per_block = grid->vectors_per_block,
                       .is_cube = is_cube,
                       .tiling_key = grid->plan->tiling_key,
                       .mask = {UINT64_MAX, UINT64_MAX},
                       .dequantize_scale = 1};
    hc_fibre_restart(&core->fibre, run_block);
    return core;
}

static void retire(hc_core *core) {
    hc_grid *grid = core->grid;
    pthread_mutex_lock(&grid->lock);
    for (int pipe = 0; pipe < HC_PIPES; pipe++) {
        grid->usage.calls[pipe] += core->usage.calls[pipe];
        grid->usage.bytes[pipe] += core->usage.bytes[pipe];
        grid->usage.operations[pipe] += core->usage.operations[pipe];
    }
    grid->usage.ub_bytes = HC_MAX(grid->usage.ub_bytes, core->usage.ub_bytes);
    grid->usage.wrote_elsewhere |= core->usage.wrote_elsewhere;
    pthread_mutex_unlock(&grid->lock);
    give_back(core);
}

/* ---- Rounds, in which each core of the chip runs until it must wait ---- */

typedef struct chip {
    hc_grid *grid;
    int64_t core_count;
    hc_core *cores[MOST_CORES]; /* NULL where there is no block */
} chip;

static void take_turns(void *context, int64_t begin, int64_t end, int thread) {
    (void)thread;
    chip *c = context;
    for (hc_core **core = c->cores + begin; core < c->cores + end; core++) {
        while (*core || (*core = start_next(c->grid))) {
            (*core)->has_worked = false;
            hc_current_core = *core;
            hc_fibre_resume(&(*core)->fibre);
            hc_current_core = NULL;
            if ((*core)->has_worked) c->grid->has_progressed = true;
            if ((*core)->status != HC_CORE_DONE) break;

            retire(*core);
            *core = NULL;
        }
    }
}

/* The lowest in that state, or NULL. */
static hc_core *find_core(const chip *c, hc_core_state state) {
    hc_core *found = NULL;
    for (int64_t i = 0; i < c->core_count; i++) {
        hc_core *core = c->cores[i];
        if (core && core->status == state && (!found || core->number < found->number)) found = core;
    }
    return found;
}

static void report_deadlock(const chip *c, hc_core *waiter) {
    if (c->grid->next_core < c->grid->core_count)
        hc_core_fail(waiter, HC_NEVER_FINISHES,
                     "waits for ever for blocks that cannot start: the launch needs %u cores, and "
                     "the chip has %lld",
                     c->grid->core_count, (long long)c->core_count);
    else
        hc_core_fail(waiter, HC_NEVER_FINISHES,
                     "waits for ever, since every other core has finished or is waiting too");
}

static void run_rounds(chip *c) {
    hc_grid *grid = c->grid;
    for (int64_t idle_since = hc_now(); grid->status == HC_OK;) {
        grid->has_progressed = false;
        if (grid->is_checked)
            take_turns(c, 0, c->core_count, 0);
        else
            hc_parallel_for(c->core_count, INT32_MAX, take_turns, c);

        hc_core *waiter = find_core(c, HC_CORE_WAITING), *poller = find_core(c, HC_CORE_POLLING);
        if (grid->status != HC_OK || (!waiter && !poller)) return;
        if (grid->has_progressed)
            idle_since = hc_now();
        else if (!poller)
            report_deadlock(c, waiter);
        else if (hc_now() - idle_since > POLLING_LIMIT)
            hc_core_fail(poller, HC_NEVER_FINISHES,
                         "has polled global memory for %d s, and no core has written any",
                         (int)(POLLING_LIMIT / HC_SECOND));
    }
}

hc_status hc_grid_run(const hc_grid_plan *plan, const hc_run *run, hc_launch_usage *usage) {
    hc_asc_cores kind = plan->kernel.cores;
    int64_t timeout = hc_execute_timeout;
    hc_grid grid = {.plan = plan,
                    .run = run,
                    .is_checked = run && hc_kernels_checked_by,
                    .deadline = timeout ? hc_now() + timeout : HC_NEVER,
                    .cubes_per_block = kind == HC_VECTOR_CORES ? 0 : 1,
                    .vectors_per_block = kind == HC_CUBE_CORES ? 0 : 1,
                    .lock = PTHREAD_MUTEX_INITIALIZER,
                    .usage = {.blocks = plan->blocks},
                    .windows = plan->windows};
    if (kind == HC_MIXED_1_2) grid.vectors_per_block = VECTORS_PER_CUBE;
    uint32_t per_block = grid.cubes_per_block + grid.vectors_per_block;
    grid.core_count = plan->blocks * per_block;
    if (grid.is_checked) {
        grid.sites = hc_alloc_array(HC_SITE_LIMIT, sizeof *grid.sites);
        if (!grid.sites) return HC_NO_MEMORY;
    }

    int64_t available = hc_asc_cube_core_count() *
                        (int64_t)(kind == HC_VECTOR_CORES ? VECTORS_PER_CUBE : per_block);
    chip c = {.grid = &grid, .core_count = HC_MIN(available, grid.core_count)};
    run_rounds(&c);

    for (int64_t i = 0; i < c.core_count; i++)
        if (c.cores[i]) retire(c.cores[i]);
    hc_global_conclude(&grid);
    hc_peers_free(&grid);
    hc_free(grid.sites);
    *usage = grid.usage;
    return grid.status == HC_OK ? HC_OK : hc_fail(grid.status, "%s", grid.message);
}
