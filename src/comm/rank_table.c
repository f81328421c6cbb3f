#include "comm/rank_table.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define EXPECT(condition, ...) HC_REQUIRE(condition, HC_INVALID, __VA_ARGS__)

enum { DEFAULT_BASE_PORT = 60000 };

typedef struct table {
    uint32_t size;
    uint16_t server_of[HC_MAX_RANKS]; /* from 1, or 0 for a rank that is not listed */
} table;

static hc_status read_number(const json_t *object, const char *key, uint32_t *number) {
    const json_t *value = json_object_get(object, key);
    EXPECT(value, "%s is missing", key);
    const char *text = json_string_value(value);
    char *end = NULL;
    double real = json_is_number(value) ? json_number_value(value) : -1;
    if (text) real = strtod(text, &end);

    bool is_all_read = !text || (end != text && !end[strspn(end, " \t")]);
    bool is_whole = real >= 0 && real <= HC_MAX_RANKS && real == (uint32_t)real;
    char given[64] = "";
    if (text) snprintf(given, sizeof given, ", and is \"%.40s\"", text);
    EXPECT(is_all_read && is_whole, "%s must be a whole number from 0 to %d%s", key, HC_MAX_RANKS,
           given);
    *number = (uint32_t)real;
    return HC_OK;
}

static hc_status read_device(const json_t *device, size_t server, table *t) {
    uint32_t rank, id;
    HC_TRY(read_number(device, "rank_id", &rank));
    if (json_object_get(device, "device_id")) HC_TRY(read_number(device, "device_id", &id));
    EXPECT(rank < HC_MAX_RANKS && !t->server_of[rank], "rank_id %u is used twice, or is too large",
           rank);
    t->server_of[rank] = (uint16_t)(server + 1);
    t->size++;
    return HC_OK;
}

static hc_status read_servers(const json_t *root, table *t) {
    const json_t *servers = json_object_get(root, "server_list");
    const char *status = json_string_value(json_object_get(root, "status"));
    char word[64];
    uint32_t count = (uint32_t)json_array_size(servers);

    EXPECT(!status || strcasecmp(hc_text_trim(status, word, sizeof word), "completed") == 0,
           "status is \"%.40s\", and must be \"completed\"", status);
    EXPECT(count > 0, "server_list must be a list of servers");
    if (json_object_get(root, "server_count")) HC_TRY(read_number(root, "server_count", &count));
    EXPECT(count == json_array_size(servers), "server_count is %u, and server_list has %zu", count,
           json_array_size(servers));

    for (size_t s = 0; s < count; s++) {
        const json_t *devices = json_object_get(json_array_get(servers, s), "device");
        EXPECT(json_array_size(devices) > 0, "server_list[%zu].device must be a list of devices",
               s);
        for (size_t d = 0; d < json_array_size(devices); d++)
            if (read_device(json_array_get(devices, d), s, t) != HC_OK)
                return hc_fail_within(HC_INVALID, "server_list[%zu].device[%zu]", s, d);
    }

    for (uint32_t rank = 0; rank < t->size; rank++)
        EXPECT(t->server_of[rank], "there are %u devices, and none has rank_id %u", t->size, rank);
    return HC_OK;
}

static hc_status locate_first_rank(const json_t *root, const table *t, hc_address *address) {
    size_t index = t->server_of[0] - 1U;
    const json_t *server = json_array_get(json_object_get(root, "server_list"), index);
    const char *key =
        json_string_length(json_object_get(server, "host_ip")) ? "host_ip" : "server_id";
    const char *name = json_string_value(json_object_get(server, key));
    EXPECT(name, "server_list[%zu].server_id must be the address of rank 0's host", index);
    char host[256];
    if (hc_address_resolve(hc_text_trim(name, host, sizeof host), address) == HC_OK) return HC_OK;
    return hc_fail_within(HC_INVALID, "server_list[%zu].%s", index, key);
}

static void mix(hc_digest *secret, const char *text) {
    if (text) *secret = hc_digest_of(secret, text, strlen(text));
}

/* Whatever else its ranks are sure to have in common also goes in, to keep jobs apart. */
static hc_digest derive_secret(const json_t *servers, const char *path, const char *job,
                               const table *t) {
    hc_digest secret =
        hc_digest_of(&(hc_digest){{0}}, t->server_of, t->size * sizeof *t->server_of);
    for (size_t s = 0; s < json_array_size(servers); s++)
        mix(&secret, json_string_value(json_object_get(json_array_get(servers, s), "server_id")));

    char resolved[PATH_MAX];
    if (job)
        mix(&secret, job);
    else
        mix(&secret, realpath(path, resolved) ? resolved : path);
    return secret;
}

/* On one server, the kernel can tell us who is calling. Between servers, only a secret can. */
static hc_status invite(const json_t *root, const char *path, const hc_comm_settings *settings,
                        const table *t, hc_invitation *invitation) {
    const json_t *servers = json_object_get(root, "server_list");
    const char *job = settings->job;
    *invitation = (hc_invitation){.address = hc_address_loopback(),
                                  .ports = HC_RENDEZVOUS_PORTS,
                                  .credentials.secret = derive_secret(servers, path, job, t),
                                  .may_be_late = true};

    if (json_array_size(servers) == 1) {
        invitation->credentials.is_guessable = !job || strlen(job) < HC_SHORTEST_SECRET;
    } else {
        HC_TRY(locate_first_rank(root, t, &invitation->address));
        EXPECT(job && job[strspn(job, " \t\r\n")],
               "it has several servers, so the job needs a secret, or anyone could join it. Make "
               "one with `openssl rand -hex 16`, and set HOSTCANN_JOB to it for every rank");
    }

    hc_address_set_port(&invitation->address,
                        settings->base_port ? settings->base_port : DEFAULT_BASE_PORT);
    return HC_OK;
}

hc_status hc_rank_table_read(const char *path, const hc_comm_settings *settings, uint32_t *size,
                             hc_invitation *invitation) {
    json_t *root;
    table t = {0};
    hc_status status = hc_json_read_object(path, &root);
    if (status != HC_OK) return status;

    status = read_servers(root, &t);
    if (status == HC_OK) status = invite(root, path, settings, &t, invitation);
    json_decref(root);
    *size = t.size;
    return status == HC_OK ? HC_OK : hc_fail_within(status, "%s", path);
}
