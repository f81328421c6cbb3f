/* npu-smi: lists the emulated devices. Build scripts take the chip's name from the third field of
 * line 7, so the first device's row must stay there. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "common/output.h"

#define RULE "+--------------------------+----------+--------------------------------+\n"

static const char usage[] = "Lists the devices that hostcann emulates.\n\n"
                            "usage: npu-smi info [-l]\n"
                            "       npu-smi --help | --version\n\n"
                            "example: HOSTCANN_DEVICES=2 npu-smi info\n";

static void print_table(const hc_settings *settings) {
    printf(RULE "| %-68s |\n" RULE, "npu-smi (hostcann " HC_VERSION ")");
    printf("| %-5s %-18s | %-8s | %-30s |\n", "NPU", "Name", "Health", "Memory (MB)");
    printf("| %-24s | %-8s | %-30s |\n" RULE, "(emulated on the CPU)", "", "for each process");
    for (int id = 0; id < settings->installed_devices; id++)
        printf("| %-5d %-18s | %-8s | %-30zu |\n", id, settings->soc->name + strlen("Ascend"), "OK",
               settings->device_memory >> 20);
    fputs(RULE, stdout);
}

static void print_list(const hc_settings *settings) {
    printf("\tTotal Count : %d\n", settings->installed_devices);
    for (int id = 0; id < settings->installed_devices; id++)
        printf("\n\tNPU ID      : %d\n\tChip Count  : 1\n", id);
}

static bool is(const char *argument, const char *one, const char *other) {
    return strcmp(argument, one) == 0 || strcmp(argument, other) == 0;
}

static int run(int argc, char **argv) {
    bool info = argc >= 2 && strcmp(argv[1], "info") == 0;
    const char *option = argc == 2 + info ? argv[1 + info] : "";
    if (is(option, "--help", "-h")) return fputs(usage, stdout) < 0;
    if (is(option, "--version", "-v")) return puts("npu-smi (hostcann) " HC_VERSION) < 0;
    if (!info || argc > 3 || (argc == 3 && !is(option, "-l", "--list"))) {
        fputs(usage, stderr);
        return 2;
    }
    if (hc_settings_check() != HC_OK) {
        fprintf(stderr, "npu-smi: %s\n", hc_message());
        return EXIT_FAILURE;
    }
    (argc == 3 ? print_list : print_table)(hc_settings_get());
    return EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    output_begin();
    return output_end("npu-smi", run(argc, argv));
}
