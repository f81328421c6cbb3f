#include "tools/check/finding.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/settings.h"
#include "base/sync.h"
#include "tools/check/folder.h"

/* Past this many different findings, repeats are folded by the command alone. */
enum { TALLIES = 1 << 14, PROBES = 32 };

static struct tally { _Atomic uint64_t id, unwritten; } tallies[TALLIES];
static atomic_bool has_unwritten;

hc_path hc_check_path(const char *name) {
    hc_path path;
    snprintf(path.text, sizeof path.text, "%s/%s", hc_tool_settings_get()->check_folder, name);
    return path;
}

hc_text hc_actor_name(hc_actor actor) {
    hc_text name;
    const char *call = hc_site_call(actor.captured_at ? actor.captured_at : actor.site);
    if (actor.stream == HC_HOST)
        snprintf(name.text, sizeof name.text, "%s", call);
    else
        snprintf(name.text, sizeof name.text, "%s%s on stream %u", call,
                 actor.captured_at ? ", replayed" : "", actor.stream);
    return name;
}

json_t *hc_actor_json(hc_actor actor, const char *role) {
    const hc_site *site = actor.captured_at ? actor.captured_at : actor.site;
    return json_pack("{sosssososisiso*}", "role", hc_json_string(role), "call", hc_site_call(site),
                     "stream", actor.stream == HC_HOST ? json_null() : json_integer(actor.stream),
                     "stack", hc_site_stack(site), "thread", (int)actor.thread, "pid", getpid(),
                     "replay_stack", actor.captured_at ? hc_site_stack(actor.site) : NULL);
}

/* One write to a file in append mode, so that processes do not mix their lines. */
void hc_check_log(json_t *line) {
    char *text = json_dumps(line, JSON_COMPACT);
    int fd = open(hc_check_path(HC_CHECK_LOG).text, O_WRONLY | O_APPEND | O_CLOEXEC);
    size_t length = text ? strlen(text) : 0;
    if (text) text[length] = '\n';
    if (!text || write(fd, text, length + 1) != (ssize_t)length + 1) {
        dprintf(STDERR_FILENO, "hostcann check: cannot record this, so the program ends: %.*s\n",
                (int)HC_MIN(length, 600), text ? text : "");
        _exit(1);
    }
    close(fd);
    free(text);
    json_decref(line);
}

json_t *hc_finding_begin(const char *kind, hc_actor first, hc_actor second) {
    const void *sites[] = {first.site, first.captured_at, second.site, second.captured_at};
    uint64_t seed = XXH3_64bits(kind, strlen(kind));
    uint64_t id = XXH3_64bits_withSeed(sites, sizeof sites, seed) >> 1 | 1;
    for (size_t probe = 0; probe < PROBES; probe++) {
        struct tally *tally = &tallies[(id / 2 + probe) % TALLIES];
        uint64_t found = 0;
        if (atomic_compare_exchange_strong(&tally->id, &found, id)) break;
        if (found != id) continue;
        tally->unwritten++;
        has_unwritten = true;
        return NULL;
    }
    bool warns = strcmp(kind, "leak") == 0 || strcmp(kind, "uninitialized") == 0;
    return json_pack("{sssssisIsis[]}", "kind", kind, "severity", warns ? "warning" : "error",
                     "count", 1, "id", (json_int_t)id, "pid", getpid(), "sites");
}

void hc_finding_add(json_t *finding, hc_actor actor, const char *format, ...) {
    if (!finding) return;
    char role[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(role, sizeof role, format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(finding, "sites"), hc_actor_json(actor, role));
}

void hc_finding_end(json_t *finding, const char *suggestion, const char *format, ...) {
    if (!finding) return;
    va_list arguments;
    va_start(arguments, format);
    json_object_set_new(finding, "message", json_vsprintf(format, arguments));
    va_end(arguments);
    json_object_set_new(finding, "suggestion", json_string(suggestion));
    hc_check_log(finding);
}

void hc_findings_flush_counts(void) {
    if (!atomic_exchange(&has_unwritten, false)) return;
    for (struct tally *tally = tallies; tally < tallies + TALLIES; tally++) {
        uint64_t count = atomic_exchange(&tally->unwritten, 0);
        if (count)
            hc_check_log(json_pack("{sIsisI}", "id", (json_int_t)tally->id, "pid", getpid(),
                                   "repeats", (json_int_t)count));
    }
}

void hc_check_end_program(void) {
    hc_findings_flush_counts();
    close(open(hc_check_path(HC_CHECK_END).text, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (ftrylockfile(stdout) == 0) fflush_unlocked(stdout);
    _exit(1);
}
