/* One file serves as both the service profiler's settings and aclInit's. */
#include "mutate/mutate.h"
#include "runtime/process.h"
#include "sandbox.h"
#include "tools/profile.h"
#include "tools/service/config.h"

static void run(fuzz_input input) {
    hc_service_config config;
    const char *path = sandbox_write("config.json", input);
    FUZZ_ASSERT(fuzz_ok(hc_process_check_config(path)) || !fuzz_ok(hc_profile_configure(path)));
    fuzz_ok(hc_profile_configure(path));

    hc_service_config_watch(path);
    if (!hc_service_config_poll(&config)) return;
    hc_service_config_keeps(&config, "Request");
    hc_service_config_switch_off();
    /* The poll knows its own writing, unless the file was too long to write. */
    FUZZ_ASSERT(!hc_service_config_poll(&config));
}

static void mutate(fuzz_draft *draft) {
    mutate_json(draft, "enable metric_enable profiler_level timelimit profiler_step_num domain "
                       "acl_task_time aclprofAicoreMetrics torch_prof_stack torch_prof_modules "
                       "torch_prof_step_num acl_prof_task_time_level prof_dir profiler switch "
                       "output ascendcl task_time msproftx on off INFO L2 ACL_AICORE_NONE "
                       "Request;KVCache");
}

const fuzz_target fuzz_profiler = {"profiler", run, mutate};
