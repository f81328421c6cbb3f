#include "comm/rank_table.h"

#include "mutate/mutate.h"
#include "sandbox.h"

static void run(fuzz_input input) {
    hc_comm_settings settings = {.job = input.size % 2 ? "job" : NULL};
    hc_invitation invitation;
    uint32_t size;
    const char *path = sandbox_write("table.json", input);
    if (fuzz_ok(hc_rank_table_read(path, &settings, &size, &invitation)))
        FUZZ_ASSERT(size >= 1 && size <= HC_MAX_RANKS);
}

static void mutate(fuzz_draft *draft) {
    mutate_json(draft, "server_list server_count server_id host_ip device device_id rank_id status "
                       "completed 127.0.0.1");
}

const fuzz_target fuzz_rank_table = {"rank_table", run, mutate};
