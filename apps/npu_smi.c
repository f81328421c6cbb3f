/* npu-smi: the emulated devices, and the user's processes on them.
 *
 * Tools parse the table. They count its rules of "=", want two rows for each device and a number
 * for the temperature and the load, and take the chip's name from the third field of line 7. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"
#include "common/output.h"
#include "memory/census.h"

#define TOP_RULE                                                                                   \
    "+-------------------------------------------------------------------------------------------" \
    "---+\n"
#define THIN_RULE                                                                                  \
    "+-------------------------+---------------+-------------------------------------------------" \
    "---+\n"
#define BOLD_RULE                                                                                  \
    "+=========================+===============+=================================================" \
    "===+\n"

enum { MIB = 1 << 20, ALL_DEVICES = -1 };

static const char usage[] =
    "Lists the devices that hostcann emulates, and your processes that use them.\n\n"
    "usage: npu-smi info [-l | -m]\n"
    "       npu-smi info -t memory|usages|power|temp|health|proc-mem|board [-i NPU]\n"
    "       npu-smi --help | --version\n\n"
    "example: HOSTCANN_DEVICES=2 npu-smi info\n";

static const char *chip_name(void) {
    return hc_settings_get()->soc->name + strlen("Ascend");
}

static size_t capacity(void) {
    return hc_settings_get()->device_memory / MIB;
}

/* ---- The table ---- */

static void print_devices(const hc_census *census) {
    printf(TOP_RULE "| %-92s |\n" THIN_RULE, "npu-smi (hostcann)   Version: " HC_VERSION
                                             "   Power, Temp and AICore are not measured");
    printf("| %-7s %-15s | %-13s | %-12s %-15s %-21s |\n", "NPU", "Name", "Health", "Power(W)",
           "Temp(C)", "Hugepages-Usage(page)");
    printf("| %-7s %-15s | %-13s | %-12s %-37s |\n" BOLD_RULE, "Chip", "Device", "Bus-Id",
           "AICore(%)", "Memory-Usage(MB)");

    int count = hc_settings_get()->installed_devices;
    for (int id = 0; id < count; id++) {
        printf("| %-7d %-15s | %-13s | %-12s %-15d %-21s |\n", id, chip_name(), "OK", "NA", 0,
               "0 / 0");
        printf("| %-7d %-15d | %-13s | %-12d %-7zu / %-27zu |\n", 0, id, "NA", 0,
               hc_census_used(census, id) / MIB, capacity());
        fputs(id + 1 < count ? THIN_RULE : BOLD_RULE, stdout);
    }
}

static void print_processes(const hc_census *census) {
    printf(THIN_RULE "| %-7s %-15s | %-13s | %-24s | %-23s |\n" BOLD_RULE, "NPU", "Chip",
           "Process id", "Process name", "Process memory(MB)");
    for (int id = 0; id < hc_settings_get()->installed_devices; id++) {
        bool is_idle = true;
        HC_FOREACH (entry, census) {
            if (entry->device != id) continue;
            printf("| %-7d %-15d | %-13d | %-24s | %-23zu |\n", id, 0, entry->pid, entry->name,
                   entry->used / MIB);
            is_idle = false;
        }
        if (is_idle) printf("| No running processes found in NPU %-58d |\n", id);
    }
    fputs(BOLD_RULE, stdout);
}

/* ---- Lists ---- */

#define FIELD "\t%-30s : "

static void print_list(void) {
    int count = hc_settings_get()->installed_devices;
    printf(FIELD "%d\n", "Total Count", count);
    for (int id = 0; id < count; id++)
        printf("\n" FIELD "%d\n" FIELD "1\n", "NPU ID", id, "Chip Count");
}

static void print_mapping(void) {
    printf("\t%-14s %-14s %-14s %s\n", "NPU ID", "Chip ID", "Chip Logic ID", "Chip Name");
    for (int id = 0; id < hc_settings_get()->installed_devices; id++)
        printf("\t%-14d %-14d %-14d Ascend %s\n", id, 0, id, chip_name());
}

/* ---- One topic, of one device ---- */

static void print_memory(const hc_census *census, int id) {
    printf(FIELD "%zu\n" FIELD "%zu\n", "HBM Capacity(MB)", capacity(), "HBM Usage(MB)",
           hc_census_used(census, id) / MIB);
}

static void print_usages(const hc_census *census, int id) {
    size_t percent = 100 * hc_census_used(census, id) / hc_settings_get()->device_memory;
    printf(FIELD "%zu\n" FIELD "%zu\n", "HBM Capacity(MB)", capacity(), "HBM Usage Rate(%)",
           percent);
    printf(FIELD "0 (not measured)\n", "Aicore Usage Rate(%)");
}

static void print_process_memory(const hc_census *census, int id) {
    HC_FOREACH (entry, census)
        if (entry->device == id)
            printf("\tProcess id:%d Process name:%s Process memory(MB):%zu\n", entry->pid,
                   entry->name, entry->used / MIB);
}

static void print_board(const hc_census *census, int id) {
    (void)census, (void)id;
    printf(FIELD "Ascend\n" FIELD "%s\n" FIELD HC_VERSION "\n", "Chip Type", "Chip Name",
           chip_name(), "Software Version");
}

static const struct topic {
    const char *name;
    void (*print)(const hc_census *census, int id);
    const char *field, *value; /* in its place */
} topics[] = {
    {.name = "memory", .print = print_memory},
    {.name = "usages", .print = print_usages},
    {.name = "proc-mem", .print = print_process_memory},
    {.name = "board", .print = print_board},
    {.name = "health", .field = "Health Status", .value = "OK"},
    {.name = "power", .field = "NPU Real-time Power(W)", .value = "0.0 (not measured)"},
    {.name = "temp", .field = "NPU Temperature (C)", .value = "0 (not measured)"},
};

static void print_topic(const struct topic *topic, const hc_census *census, int chosen) {
    for (int id = 0; id < hc_settings_get()->installed_devices; id++) {
        if (chosen != ALL_DEVICES && id != chosen) continue;
        printf(FIELD "%d\n" FIELD "1\n\n", "NPU ID", id, "Chip Count");
        if (topic->print)
            topic->print(census, id);
        else
            printf(FIELD "%s\n", topic->field, topic->value);
        printf(FIELD "0\n\n", "Chip ID");
    }
}

/* ---- The command line ---- */

typedef struct request {
    int form; /* the option that chose it, or 0 for the table */
    const struct topic *topic;
    int device;
} request;

static bool read_topic(const char *name, request *r) {
    for (size_t i = 0; i < HC_COUNT(topics); i++)
        if (strcmp(name, topics[i].name) == 0) r->topic = &topics[i];
    if (!r->topic) fprintf(stderr, "npu-smi: there is no such topic for -t\n");
    return r->topic;
}

static bool read_number(int option, const char *text, int count, int *number) {
    char *end;
    long value = strtol(text, &end, 10);
    bool is_valid = *text && !*end && value >= 0 && value < count;
    if (!is_valid) fprintf(stderr, "npu-smi: -%c must be from 0 to %d\n", option, count - 1);
    *number = (int)value;
    return is_valid;
}

static bool read_request(int argc, char **argv, request *r) {
    static const struct option options[] = {{"list", no_argument, NULL, 'l'},
                                            {"help", no_argument, NULL, 'h'},
                                            {"version", no_argument, NULL, 'v'},
                                            {0}};
    for (int option, chip; (option = getopt_long(argc, argv, "lmhvt:i:c:", options, NULL)) != -1;) {
        if (option == '?' || (option == 't' && !read_topic(optarg, r))) return false;
        if (option == 'i' &&
            !read_number(option, optarg, hc_settings_get()->installed_devices, &r->device))
            return false;
        if (option == 'c' && !read_number(option, optarg, 1, &chip)) return false;
        if (option != 'i' && option != 'c') r->form = option;
    }

    bool wants_info = optind + 1 == argc && strcmp(argv[optind], "info") == 0;
    bool suits_device = r->device == ALL_DEVICES || r->topic;
    return r->form == 'h' || r->form == 'v' || (wants_info && suits_device);
}

static hc_status print_info(const request *r) {
    hc_census census = {0};
    hc_status status = hc_settings_check();
    if (status == HC_OK) status = hc_census_take(&census);

    if (status == HC_OK) switch (r->form) {
        case 'l': print_list(); break;
        case 'm': print_mapping(); break;
        case 't': print_topic(r->topic, &census, r->device); break;
        default: print_devices(&census); print_processes(&census);
        }
    hc_free(census.items);
    return status;
}

static int run(int argc, char **argv) {
    request r = {.device = ALL_DEVICES};
    if (!read_request(argc, argv, &r)) {
        fputs(usage, stderr);
        return USAGE_ERROR;
    }

    if (r.form == 'h' || r.form == 'v') {
        fputs(r.form == 'h' ? usage : "npu-smi (hostcann) " HC_VERSION "\n", stdout);
        return EXIT_SUCCESS;
    }
    if (print_info(&r) == HC_OK) return EXIT_SUCCESS;
    fprintf(stderr, "npu-smi: %s\n", hc_message());
    return EXIT_FAILURE;
}

int main(int argc, char **argv) {
    output_begin();
    return output_end("npu-smi", run(argc, argv));
}
