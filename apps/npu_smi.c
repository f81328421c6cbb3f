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

static bool is_either(const char *argument, const char *one, const char *other) {
    return strcmp(argument, one) == 0 || strcmp(argument, other) == 0;
}

static int print_info(bool as_list) {
    if (hc_settings_check() != HC_OK) {
        fprintf(stderr, "npu-smi: %s\n", hc_message());
        return EXIT_FAILURE;
    }

    if (as_list)
        print_list(hc_settings_get());
    else
        print_table(hc_settings_get());
    return EXIT_SUCCESS;
}

static int run(int argc, char **argv) {
    bool wants_info = argc >= 2 && strcmp(argv[1], "info") == 0;
    int first_option = wants_info ? 2 : 1;
    int option_count = argc - first_option;
    const char *option = option_count == 1 ? argv[first_option] : "";

    if (is_either(option, "--help", "-h")) {
        fputs(usage, stdout);
        return EXIT_SUCCESS;
    }
    if (is_either(option, "--version", "-v")) {
        puts("npu-smi (hostcann) " HC_VERSION);
        return EXIT_SUCCESS;
    }

    bool as_list = is_either(option, "-l", "--list");
    if (wants_info && (option_count == 0 || as_list)) return print_info(as_list);
    fputs(usage, stderr);
    return USAGE_ERROR;
}

int main(int argc, char **argv) {
    output_begin();
    return output_end("npu-smi", run(argc, argv));
}
