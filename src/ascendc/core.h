/* One core of the chip as it runs one block, and the grid of all the cores of one launch.
 *
 * A core runs on a fibre. Each call is carried out at once, in the order of the program. Under the
 * checker, clocks say which calls the chip could have overlapped (order.h), and the cores take
 * turns on one thread, so what is remembered for it needs no lock. */
#pragma once

#include "ascendc/fibre.h"
#include "ascendc/launch.h"
#include "ascendc/spans.h"
#include "base/sync.h"
#include "ops/dtype.h"

enum { HC_PIPES = HC_PIPE_ALL, HC_SITE_LIMIT = 1 << 13, HC_ORIGIN_LIMIT = 256 };

/* For each pipe, the latest epoch whose calls are known to have finished. */
typedef struct hc_pipe_clock {
    uint32_t of[HC_PIPES];
} hc_pipe_clock;

/* Global memory that a kernel may use: an allocation, or an argument's copy. */
typedef struct hc_window {
    struct hc_window *next;
    hc_place place;
    uintptr_t start, address; /* the tasks' view, and the program's */
    size_t size;
    bool was_found_late; /* no argument points into it */
} hc_window;

typedef struct hc_grid_plan {
    hc_asc_kernel kernel;
    uint32_t blocks;
    uint64_t tiling_key;
    void **values;
    hc_window *windows;
} hc_grid_plan;

typedef struct hc_grid {
    const hc_grid_plan *plan;
    const hc_run *run; /* NULL when a tool repeats the launch */
    bool is_checked;
    int64_t deadline;

    /* Cores are numbered by block, with a block's cube core first. */
    uint32_t cubes_per_block, vectors_per_block, core_count;
    _Atomic uint32_t next_core;
    atomic_bool has_progressed;

    pthread_mutex_t lock; /* for these, and for additions to the windows */
    _Atomic hc_status status;
    char message[HC_MESSAGE_SIZE];
    hc_launch_usage usage;
    struct hc_peer **peers; /* by core, for those that have signalled or waited */
    hc_window *_Atomic windows;

    /* For the checker. */
    hc_spans writes, reads, references, stored_lines;
    hc_kernel_site *sites; /* a hash table, whose first entry stays empty */
    size_t site_count;
    uint16_t origins[HC_ORIGIN_LIMIT]; /* the site of each tag (local.h) */
    int origin_count;
} hc_grid;

typedef enum hc_buffer_state {
    HC_BUFFER_PLAIN, /* not a queue's */
    HC_BUFFER_FREE,
    HC_BUFFER_HELD,
    HC_BUFFER_QUEUED,
} hc_buffer_state;

typedef struct hc_buffer {
    hc_asc_tensor whole;
    hc_buffer_state state;
    uint32_t next_queued;
    uint16_t created_at, allocated_at, freed_at; /* sites */
    hc_pipe_clock handed_over;                   /* by the last EnQue or FreeTensor */
} hc_buffer;

typedef struct hc_flag {
    uint32_t pending;
    uint16_t set_at;
    hc_pipe_clock clock;
} hc_flag;

typedef enum hc_core_state { HC_CORE_DONE, HC_CORE_WAITING, HC_CORE_POLLING } hc_core_state;

typedef struct hc_read_cycle {
    uintptr_t marked, sum, previous_sum; /* the sums are of one round's addresses */
    unsigned length, patience;
} hc_read_cycle;

typedef struct hc_core {
    struct hc_core *next_spare;
    hc_fibre fibre;
    char *memory;                   /* all the local memories, one after another */
    struct hc_local_shadow *shadow; /* made for the first checked launch */
    HC_VECTOR(hc_buffer) buffers;
    HC_VECTOR(char) scratch;

    /* The rest starts as zero for each block. */
    hc_grid *grid;
    uint32_t number;
    hc_core_state status;
    hc_asc_state state;
    hc_launch_usage usage;
    uint32_t reached[HC_GM]; /* the bytes of each memory that have been prepared */

    hc_kernel_site call; /* the current one */
    hc_asc_pipe pipe;
    uint16_t site;
    uint64_t call_count;
    unsigned raised; /* the kinds of hazard that this call has raised, as bits */

    const hc_window *last_window;
    hc_read_cycle read_cycle;
    unsigned idle_reads;
    bool has_worked; /* in this turn, it did more than wait */

    hc_flag flags[HC_PIPES][HC_PIPES][HC_ASC_FLAG_IDS];
    uint32_t epochs[HC_PIPES];
    hc_pipe_clock clocks[HC_PIPES];
    uint32_t last_use[2][HC_PIPES]; /* the epoch of each pipe's last local read, and write */
    hc_pipe_clock *peer_clocks;     /* what it knows of other cores, or NULL */
} hc_core;

/* NULL on the host. */
extern _Thread_local hc_core *hc_current_core;

/* Ends the program if no kernel is running, since only wrong code calls from the host. */
hc_core *hc_core_get(const char *call);
hc_core *hc_core_begin(const char *call, hc_asc_pipe pipe, const void *return_address);
/* In a function that kernels call. */
#define HC_CORE_BEGIN(call, pipe) hc_core_begin(call, pipe, __builtin_return_address(0))

/* Lets the other cores run. */
void hc_core_yield(hc_core *core, hc_core_state why);
/* Memory that lasts until the next request. */
void *hc_core_scratch(hc_core *core, size_t size);
/* Zeroed, and to be freed. The launch fails if there is none. */
void *hc_core_alloc(hc_core *core, size_t size);

typedef struct hc_core_name {
    char text[48];
} hc_core_name;

/* Such as "block 3", or "vector core 1 of block 3". */
hc_core_name hc_core_name_of(const hc_grid *grid, uint32_t number);

/* ---- Faults ---- */

typedef enum hc_hazard_kind {
    HC_PIPE_RACE,
    HC_OVERLAPPING_COPIES,
    HC_CORE_RACE,
    HC_CORE_READ_RACE,
    HC_SHARED_LINE,
    HC_OUT_OF_BOUNDS,
    HC_PAST_END_IN_BLOCK,
    HC_MISALIGNED,
    HC_UNWRITTEN,
    HC_FREED_TENSOR,
    HC_UNFREED_TENSOR,
    HC_MISUSED_QUEUE,
    HC_UNPAIRED_FLAG,
    HC_NEVER_FINISHES,
    HC_BAD_CALL,
} hc_hazard_kind;

/* An earlier call that has a part in a hazard. */
typedef struct hc_earlier {
    uint16_t site; /* 0 if there is none */
    const char *role;
} hc_earlier;

#define HC_NO_EARLIER ((hc_earlier){0})

/* Tells the checker, if there is one. The message follows the name of the current call. */
void hc_core_raise(hc_core *core, hc_hazard_kind kind, hc_earlier earlier, const char *format, ...)
    HC_PRINTF(4, 5);
/* The same, and fails the launch. */
void hc_core_fail(hc_core *core, hc_hazard_kind kind, const char *format, ...) HC_PRINTF(3, 4);
/* The same again, on the core's own fibre. */
_Noreturn void hc_core_stop(hc_core *core, hc_hazard_kind kind, const char *format, ...)
    HC_PRINTF(3, 4);
/* With this thread's message, and no hazard. */
_Noreturn void hc_core_abandon(hc_core *core, hc_status status);
/* Makes an earlier call the current one, to raise a hazard there. */
void hc_core_revisit(hc_core *core, uint16_t site);

#define HC_CORE_REQUIRE(core, condition, ...)                                                      \
    do {                                                                                           \
        if (!(condition)) hc_core_stop(core, HC_BAD_CALL, __VA_ARGS__);                            \
    } while (0)

/* Keeps the first failure, with this thread's message. */
void hc_grid_fail(hc_grid *grid, hc_status status);
