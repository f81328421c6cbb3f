#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/settings.h"
#include "command.h"
#include "ops/linear/amx.h"
#include "ops/simd/simd.h"
#include "tools/child.h"
#include "tree.h"

#define USAGE "hostcann doctor"

static const char help[] =
    "usage: " USAGE "\n"
    "Shows versions, the instruction set, threads and settings. Exits with 1 if a setting is bad,\n"
    "if python3 has a torch and a torch-npu that cannot work together, or if another CANN toolkit\n"
    "is on the search paths.\n\n"
    "example: HOSTCANN_THREADS=1 hostcann doctor\n";

#ifdef __clang__
#define COMPILER __VERSION__
#else
#define COMPILER "GCC " __VERSION__
#endif

#define ROW(label, format, ...) printf("%-16s" format "\n", label, __VA_ARGS__)

static void show_ucx(void) {
    const char *(*version)(void) = NULL;
    void *library = dlopen("libucp.so.0", RTLD_NOW);
    if (library) *(void **)&version = dlsym(library, "ucp_get_version_string");
    ROW("UCX", "%s",
        version ? version() : "missing, so ranks must share a host (apt-get install libucx0)");
}

static void show_versions(void) {
    char root[PATH_MAX];
    ROW("hostcann", "%s, built by %s", HC_VERSION, COMPILER);
    ROW("Installed in", "%s", tree_root(root) == HC_OK ? root : hc_message());
    ROW("glibc", "%s", gnu_get_libc_version());
    show_ucx();
}

/* Gives the number of problems. A machine with no Python has none. */
static size_t show_pytorch(void) {
    char root[PATH_MAX], script[PATH_MAX + 64];
    if (tree_root(root) != HC_OK) return 0;
    snprintf(script, sizeof script, "%s/python/site-packages/hostcann/_torch_pair.py", root);

    int status, signal_number;
    fflush(stdout);
    int error = hc_child_run((char *[]){"python3", script, NULL}, NULL, &status, &signal_number);
    if (error) ROW("PyTorch", "unknown, since python3 cannot run: %s", strerror(error));
    return !error && status != 0;
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_setting(const char *entry) {
    static const char *const prefixes[] = {"HOSTCANN_", "ASCEND_", "HCCL_", "SERVICE_PROF_",
                                           "UCX_"};
    if (starts_with(entry, "HOSTCANN_JOB=")) return false; /* a secret, and logs are public */
    for (size_t i = 0; i < HC_COUNT(prefixes); i++)
        if (starts_with(entry, prefixes[i])) return true;
    return false;
}

static void show_settings(const hc_settings *settings) {
    ROW("Instructions", "%s%s", hc_simd_get()->name, hc_amx_has(ACL_BF16) ? " and amx" : "");
    ROW("Threads", "%d, on %d allowed cores", settings->threads, settings->cores);
    ROW("Devices", "%d visible of %d, each an %s with %zu MiB", settings->device_count,
        settings->installed_devices, settings->soc->name, settings->device_memory >> 20);

    size_t shown = 0;
    for (char **entry = environ; *entry; entry++) {
        if (!is_setting(*entry)) continue;
        ROW(shown == 0 ? "Variables" : "", "%s", *entry);
        shown++;
    }
    if (shown == 0) ROW("Variables", "%s", "none set");
}

/* Reads the file and runs nothing. Each of ours has our name somewhere in it. */
static bool is_foreign(const char *path) {
    hc_bytes *bytes;
    if (hc_bytes_map(path, &bytes) != HC_OK) return false;
    bool is_ours = bytes->size && memmem(bytes->data, bytes->size, "hostcann", strlen("hostcann"));
    hc_release(bytes);
    return !is_ours;
}

static size_t warn_of_foreign(const char *variable, const char *file) {
    size_t count = 0;
    for (const char *folder = getenv(variable); folder && *folder;) {
        char path[PATH_MAX];
        int length = (int)strcspn(folder, ":");
        snprintf(path, sizeof path, "%.*s%s%s", length, folder, length ? "/" : "", file);
        folder += length;
        if (*folder == ':') folder++;

        if (!is_foreign(path)) continue;
        printf("warning: %s leads to %s, which is not hostcann's\n", variable, path);
        count++;
    }
    return count;
}

static size_t warn_of_other_toolkits(void) {
    static const struct {
        const char *variable, *file;
    } places[] = {
        {"PATH", "atc"},
        {"PATH", "msprof"},
        {"PATH", "npu-smi"},
        {"LD_LIBRARY_PATH", "libascendcl.so"},
        {"LD_LIBRARY_PATH", "libopapi.so"},
        {"LD_LIBRARY_PATH", "libhccl.so"},
        {"PYTHONPATH", "acl.so"},
        {"PYTHONPATH", "acl/__init__.py"},
        {"ASCEND_HOME_PATH", "lib64/libascendcl.so"},
        {"ASCEND_TOOLKIT_HOME", "lib64/libascendcl.so"},
        {"DDK_PATH", "runtime/lib64/libascendcl.so"},
        {"NPU_HOST_LIB", "libascendcl.so"},
    };
    size_t count = 0;
    for (size_t i = 0; i < HC_COUNT(places); i++)
        count += warn_of_foreign(places[i].variable, places[i].file);
    if (count)
        puts("Another CANN toolkit is on the same paths, and a program may load parts of both.\n"
             "Use a shell that has not sourced that toolkit's set_env.sh.");
    return count;
}

static size_t check_settings(void) {
    size_t problems = 0;
    if (hc_settings_check() != HC_OK) {
        printf("error: %s\n", hc_message());
        problems++;
    }

    hc_comm_settings comm;
    if (hc_comm_settings_read(&comm) != HC_OK) {
        printf("error: %s\n", hc_message());
        problems++;
    }
    return problems;
}

static int doctor_main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return refuse_usage(help);

    show_versions();
    show_settings(hc_settings_get());
    size_t problems = show_pytorch();
    putchar('\n');

    problems += check_settings();
    problems += warn_of_other_toolkits();
    if (!getenv("ASCEND_HOME_PATH")) puts("To build C programs, first: eval \"$(hostcann env)\"");
    if (!problems) puts("No problems found.");
    return problems ? EXIT_FAILURE : EXIT_SUCCESS;
}

const subcommand doctor_command = {
    .name = "doctor",
    .usage = USAGE,
    .purpose = "Shows versions and settings, and checks them.",
    .help = help,
    .main = doctor_main,
};
