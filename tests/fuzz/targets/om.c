/* An .om file whose size and checksum have been put right. */
#include <string.h>

#include "graph/om/header.h"
#include "model.h"
#include "mutate/mutate.h"
#include "om.pb-c.h"

static void run(fuzz_input input) {
    hc_om_header *file = hc_alloc(input.size);
    hc_om *om;
    FUZZ_ASSERT(file);
    memcpy(file, input.data, input.size);
    if (input.size >= sizeof *file) {
        file->file_size = input.size;
        file->checksum = hc_om_checksum(&(hc_bytes){.data = (uint8_t *)file, .size = input.size});
    }
    if (fuzz_ok(hc_om_open_memory(file, input.size, &om))) {
        model_run(om);
        hc_release(om);
    }
    hc_free(file);
}

static void mutate_index(fuzz_draft *index) {
    mutate_message(index, &hc__om__index__descriptor);
}

/* The weights move with the end of the index, and stay aligned. */
static void mutate(fuzz_draft *draft) {
    hc_om_header header = {0};
    if (draft->size >= sizeof header) memcpy(&header, draft->data, sizeof header);
    size_t start = sizeof header, weights = header.weights_offset;
    if (weights < start || weights > draft->size || header.index_size > weights - start ||
        one_in(8)) {
        mutate_bytes(draft);
        return;
    }
    mutate_splice(draft, start + header.index_size, weights, NULL, 0);
    header.index_size = mutate_part(draft, start, start + header.index_size, mutate_index);
    size_t end = start + header.index_size, padding = hc_round_up(end, sizeof(double)) - end;
    header.weights_offset =
        end + (mutate_splice(draft, end, end, &(double){0}, padding) ? padding : 0);
    memcpy(draft->data, &header, sizeof header);
}

const fuzz_target fuzz_om = {"om", run, mutate};
