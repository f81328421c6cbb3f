#include "tools/fault.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/observer.h"
#include "runtime/context.h"
#include "runtime/stream.h"
#include "tools/check/check.h"

typedef struct rule {
    char subject[64], filter[128];
    long first, code;
    bool repeats;
    atomic_long seen;
} rule;

static rule rules[16];
static size_t rule_count;
static char complaint[256];
static _Atomic pid_t calling_process; /* this one, once it has made a call */
static _Atomic uint64_t lost_devices;
static const hc_run *_Atomic stalled_run;

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_allocation(const char *call) {
    return starts_with(call, "aclrtMalloc") || strcmp(call, "hcPoolAlloc") == 0;
}

static bool is_about(const rule *r, const char *subject) {
    return strcmp(r->subject, subject) == 0;
}

/* SUBJECT[@FILTER]:N[+][:CODE] */
static bool parse_rule(const char *text, rule *r) {
    int used = 0;
    if (sscanf(text, " %63[A-Za-z0-9-]%n", r->subject, &used) != 1) return false;
    text += used;
    if (sscanf(text, "@%127[^:,]%n", r->filter, &used) == 1) text += used;
    if (*text != ':' || !isdigit((unsigned char)text[1])) return false;

    char *end;
    r->first = strtol(text + 1, &end, 10);
    r->repeats = *end == '+';
    if (r->repeats) end++;
    if (*end == ':') {
        r->code = strtol(end + 1, &end, 10);
        if (r->code <= 0 || r->code > INT32_MAX) return false;
    }
    end += strspn(end, " ");
    if (r->first <= 0 || (*end && *end != ',')) return false;

    bool is_of_tasks = is_about(r, "kernel") || is_about(r, "device") || is_about(r, "stall");
    bool is_of_calls = is_about(r, "alloc") || starts_with(r->subject, "acl") ||
                       starts_with(r->subject, "Hccl") || starts_with(r->subject, "hc");
    return is_of_tasks || (is_of_calls && !*r->filter);
}

static bool fires(rule *r, const char *what) {
    long number = ++r->seen;
    if (number == r->first) {
        dprintf(STDERR_FILENO, "hostcann: HOSTCANN_FAULT strikes %s (%s:%ld)\n", what, r->subject,
                number);
        if (hc_is_checking) hc_check_note_fault();
    }
    return r->repeats ? number >= r->first : number == r->first;
}

static hc_status fail(const rule *r, hc_status usual) {
    hc_status chosen = (hc_status)(HC_INJECTED + (r - rules));
    return hc_fail(r->code ? chosen : usual, "HOSTCANN_FAULT made this fail");
}

int32_t hc_fault_code(hc_status status) {
    size_t index = (size_t)status - HC_INJECTED;
    return index < rule_count ? (int32_t)rules[index].code : 0;
}

static hc_status check_device(int device) {
    HC_REQUIRE(!(lost_devices >> device & 1), HC_DEVICE_LOST,
               "device %d has been lost, through HOSTCANN_FAULT", device);
    return HC_OK;
}

static bool admits(const rule *r, long number) {
    return !*r->filter || strtol(r->filter, NULL, 10) == number;
}

static bool stalls(const rule *r, const hc_task *task) {
    if (!is_about(r, "stall") || stalled_run) return false;
    hc_wait wait = hc_task_wait(task);
    return wait.kind == HC_WAITS_FOR_RANKS && admits(r, wait.meeting.rank);
}

static hc_status fault_for_task(const hc_task *task, const hc_run *run) {
    if (run->resuming && run == stalled_run) {
        if (!hc_run_is_cancelled(run)) return HC_PARKED;
        stalled_run = NULL;
        return hc_fail(HC_STREAM_ABORTED, "it had been stalled by HOSTCANN_FAULT");
    }

    if (run->resuming || task->type->traits & (HC_TASK_ORDERS | HC_TASK_COMPOSITE)) return HC_OK;

    const char *name = task->label ? task->label : task->type->name;

    for (rule *r = rules; r < rules + rule_count; r++) {
        if (is_about(r, "kernel") && task->type->traits & HC_TASK_COMPUTES &&
            starts_with(name, r->filter) && fires(r, name))
            return fail(r, HC_KERNEL_FAILED);
        if (is_about(r, "device") && admits(r, run->device) && fires(r, "the device"))
            lost_devices |= UINT64_C(1) << run->device;
        if (stalls(r, task) && fires(r, name)) {
            stalled_run = run;
            return HC_PARKED;
        }
    }
    return check_device(run->device);
}

/* Otherwise a test of an error path would pass with a misspelt rule. */
__attribute__((destructor)) static void warn_of_unused_rules(void) {
    if (calling_process != getpid()) return;
    for (const rule *r = rules; r < rules + rule_count; r++)
        if (r->seen < r->first)
            dprintf(STDERR_FILENO, "hostcann: HOSTCANN_FAULT never struck %s:%ld: it counted %ld\n",
                    r->subject, r->first, r->seen);
}

static hc_status fault_for_call(const char *name) {
    HC_REQUIRE(!*complaint, HC_BAD_SETTING, "%s", complaint);
    if (!calling_process) calling_process = getpid();

    bool allocates = rule_count && is_allocation(name);
    for (rule *r = rules; r < rules + rule_count; r++)
        if ((is_about(r, name) || (allocates && is_about(r, "alloc"))) && fires(r, name))
            return fail(r, allocates ? HC_DEVICE_FULL : HC_INTERNAL);

    const hc_context *context = allocates ? hc_thread_current()->context : NULL;
    return context && !strstr(name, "Host") ? check_device(context->device) : HC_OK;
}

static void override_call(const char *name, hc_slot *slots, hc_status *status) {
    (void)slots;
    if (*status == HC_OK) *status = fault_for_call(name);
}

static void override_task(const hc_task *task, const hc_run *run, hc_status *status) {
    if (*status == HC_OK) *status = fault_for_task(task, run);
}

static void parse_rules(const char *text) {
    while (rule_count < HC_COUNT(rules) && parse_rule(text, &rules[rule_count++])) {
        const char *comma = strchr(text, ',');
        if (!comma) return;
        text = comma + 1;
    }
    snprintf(complaint, sizeof complaint,
             "HOSTCANN_FAULT has \"%.64s\", but must be up to %zu rules such as "
             "aclrtMalloc:3, alloc:1+, kernel@Add:2, device:5 or stall@1:2",
             text, HC_COUNT(rules));
}

void hc_faults_attach(const char *text) {
    static const hc_observer observer = {.call_began = override_call, .overrides = override_task};
    parse_rules(text);
    hc_observe(HC_FAULT_INJECTOR, &observer);
}
