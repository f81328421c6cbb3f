/* The linker sends the library's calls of each function that is named here to its __wrap_ form. */
#include "sandbox.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#include "comm/comm.h"
#include "comm/ucx.h"
#include "memory/share.h"

/* ---- Files ---- */

static char folder[PATH_MAX];

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk) {
    (void)info, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(void) {
    nftw(folder, remove_entry, 2, FTW_DEPTH | FTW_PHYS);
}

void sandbox_open(void) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/fuzz-XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    FUZZ_ASSERT(mkdtemp(pattern) && realpath(pattern, folder));
    atexit(remove_folder);
    /* A small device keeps each run short. */
    setenv("HOSTCANN_MEMORY", "4M", true);
    setenv("HOSTCANN_THREADS", "1", false);
    setenv("PROF_LOG_LEVEL", "ERROR", false);
}

const char *sandbox_write(const char *name, fuzz_input contents) {
    static char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    FUZZ_ASSERT(fd >= 0 && write(fd, contents.data, contents.size) == (ssize_t)contents.size &&
                ftruncate(fd, (off_t)contents.size) == 0);
    close(fd);
    return path;
}

/* Only the last part of a path counts. */
hc_status __wrap_hc_bytes_map(const char *path, hc_bytes **bytes) {
    char inside[PATH_MAX + NAME_MAX + 1];
    snprintf(inside, sizeof inside, "%s/%.*s", folder, NAME_MAX, basename(path));
    return __real_hc_bytes_map(inside, bytes);
}

/* It makes none, and says that those in the current folder are there. */
bool __wrap_hc_make_folders(const char *path) {
    char current[PATH_MAX];
    FUZZ_ASSERT(getcwd(current, sizeof current));
    errno = EACCES;
    return strcmp(path, ".") == 0 ||
           (strncmp(path, current, strlen(current)) == 0 && !strstr(path, ".."));
}

/* Without the wait for the disk. */
hc_status __wrap_hc_file_replace(const char *path, const void *data, size_t size) {
    sandbox_write(basename(path), (fuzz_input){data, size});
    return HC_OK;
}

/* ---- Connections, which are pairs of unnamed sockets ---- */

static fuzz_input script;
static int far_ends[128];
static size_t far_end_count;

void sandbox_play(fuzz_input parts) {
    while (far_end_count) close(far_ends[--far_end_count]);
    script = parts;
}

static int connection_that_hears(fuzz_input words) {
    int pair[2];
    FUZZ_ASSERT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0 &&
                write(pair[1], words.data, words.size) == (ssize_t)words.size);
    shutdown(pair[1], SHUT_WR);
    far_ends[far_end_count++] = pair[1];
    return pair[0];
}

/* After the script, running out of descriptors is what ends a listener's wait. */
int __wrap_hc_socket_accept(int listener) {
    (void)listener;
    errno = EMFILE;
    if (!script.size || far_end_count >= HC_COUNT(far_ends) / 2) return -1;
    size_t length = fuzz_take_byte(&script);
    length |= fuzz_take_byte(&script) << 8;
    return connection_that_hears(fuzz_take(&script, length));
}

hc_status __wrap_hc_socket_connect(const hc_address *address, int64_t deadline, int *fd) {
    (void)deadline;
    *fd = __wrap_hc_socket_accept(-1);
    HC_REQUIRE(*fd >= 0, HCCL_E_TCP_CONNECT, "nothing is at %s", HC_HOST(address));
    return HC_OK;
}

hc_status __wrap_hc_socket_listen(hc_address *address, int *fd) {
    (void)address;
    *fd = connection_that_hears((fuzz_input){(const uint8_t *)"", 0});
    return HC_OK;
}

hc_status __wrap_hc_address_resolve(const char *name, hc_address *address) {
    *address = hc_address_loopback();
    HC_REQUIRE(inet_pton(AF_INET, name, &(struct in_addr){0}) == 1, HCCL_E_PARA,
               "it is not a numeric address");
    return HC_OK;
}

/* Every digest is zero, so that a script can pass the challenge. */
hc_digest __wrap_hc_digest_of(const hc_digest *key, const void *data, size_t size) {
    (void)key, (void)data, (void)size;
    return (hc_digest){{0}};
}

bool __wrap_hc_digest_proves(const hc_digest *proof, const hc_digest *key, const void *data,
                             size_t size) {
    (void)key, (void)data, (void)size;
    return memcmp(proof, &(hc_digest){{0}}, sizeof *proof) == 0;
}

hc_status __real_hc_spawn(const char *name, void *(*main)(void *), void *argument);

/* A rendezvous ends before its input does. */
hc_status __wrap_hc_spawn(const char *name, void *(*main)(void *), void *argument) {
    if (strcmp(name, "hc-rendezvous") != 0) return __real_hc_spawn(name, main, argument);
    main(argument);
    return HC_OK;
}

/* ---- The handshake ends where the transports begin ---- */

hc_status __wrap_hc_share_open(hc_share_kind kind, uint64_t id, hc_share **share) {
    (void)kind, (void)id, (void)share;
    return hc_fail(HCCL_E_PARA, "no other process has memory to share");
}

hc_status __wrap_hc_ucx_start(hc_ucx *ucx, const hc_address *local, hc_piece *address) {
    (void)ucx, (void)local, (void)address;
    return HC_OK;
}

hc_status __wrap_hc_comm_open(hc_comm *comm) {
    (void)comm;
    return hc_fail(HCCL_E_INTERNAL, "the handshake is over");
}
