#include "launch/environment.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/json.h"
#include "base/settings.h"
#include "comm/secret.h"
#include "comm/socket.h"

enum { KEEP_EXISTING, REPLACE }; /* as setenv takes them */

static void set_number(const char *name, long value, int mode) {
    char text[24];
    snprintf(text, sizeof text, "%ld", value);
    setenv(name, text, mode);
}

static void set_secret(void) {
    hc_digest secret = hc_digest_random();
    char text[2 * sizeof secret.bytes + 1];
    for (size_t i = 0; i < sizeof secret.bytes; i++)
        snprintf(text + 2 * i, 3, "%02x", secret.bytes[i]);
    setenv("HOSTCANN_JOB", text, REPLACE);
}

static long free_port(void) {
    hc_address address = hc_address_loopback();
    int fd;
    if (hc_socket_listen(&address, &fd) == HC_OK) hc_socket_close(&fd);
    return hc_address_port(&address);
}

static json_t *describe_ranks(int size, int device_count) {
    json_t *devices = json_array();
    for (int rank = 0; rank < size; rank++) {
        json_t *device_id = json_sprintf("%d", rank % device_count);
        hc_json_append(&devices, json_pack("{so ss so}", "device_id", device_id, "device_ip",
                                           "127.0.0.1", "rank_id", json_sprintf("%d", rank)));
    }
    return json_pack("{ss ss ss s[{ss so}]}", "version", "1.0", "status", "completed",
                     "server_count", "1", "server_list", "server_id", "127.0.0.1", "device",
                     devices);
}

/* The table is in our memory, so that it goes when we do. */
static bool write_rank_table(int size, int device_count) {
    json_t *table = describe_ranks(size, device_count);
    int fd = memfd_create("rank_table.json", MFD_CLOEXEC);
    bool is_written = fd >= 0 && json_dumpfd(table, fd, 0) == 0;
    json_decref(table);

    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    return is_written && setenv("RANK_TABLE_FILE", path, REPLACE) == 0;
}

hc_status set_job_variables(int size, int *device_count) {
    if (size > HC_DEFAULT_DEVICES)
        set_number("HOSTCANN_DEVICES", HC_MIN(size, HC_MAX_DEVICES), KEEP_EXISTING);
    HC_TRY(hc_settings_check());
    const hc_settings *settings = hc_settings_get();
    *device_count = settings->device_count;
    HC_REQUIRE(*device_count > 0, HC_BAD_SETTING, "ASCEND_RT_VISIBLE_DEVICES leaves no device");

    HC_REQUIRE(write_rank_table(size, *device_count), HC_CANNOT_WRITE,
               "cannot make the rank table: %s", strerror(errno));
    set_secret();
    set_number("RANK_SIZE", size, REPLACE);
    set_number("WORLD_SIZE", size, REPLACE);
    set_number("LOCAL_WORLD_SIZE", size, REPLACE);

    set_number("HOSTCANN_THREADS", HC_MAX(settings->cores / size, 1), KEEP_EXISTING);
    set_number("HCCL_IF_BASE_PORT", free_port(), KEEP_EXISTING);
    set_number("MASTER_PORT", free_port(), KEEP_EXISTING);
    setenv("MASTER_ADDR", "127.0.0.1", KEEP_EXISTING);
    setenv("PYTHONUNBUFFERED", "1", KEEP_EXISTING);
    return HC_OK;
}

void set_rank_variables(int rank, int device_count) {
    set_number("RANK_ID", rank, REPLACE);
    set_number("RANK", rank, REPLACE);
    set_number("LOCAL_RANK", rank, REPLACE);
    set_number("DEVICE_ID", rank % device_count, REPLACE);
    set_number("ASCEND_DEVICE_ID", rank % device_count, REPLACE);
}
