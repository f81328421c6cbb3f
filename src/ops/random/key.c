#include "ops/random/key.h"

hc_status hc_check_key(const hc_kernel *k, int first) {
    for (int i = first; i < first + 2; i++)
        HC_CHECK(k->in[i].dtype == ACL_INT64 && hc_elements(&k->in[i]) == 1,
                 "the seed and the offset must each be one int64");
    return HC_OK;
}

hc_random_key hc_read_key(const hc_args *args, int first) {
    const uint64_t *seed = hc_operand_data(args, first), *offset = hc_operand_data(args, first + 1);
    return (hc_random_key){.seed = *seed, .offset = *offset};
}

hc_random_reader hc_random_seek(hc_random_key key, uint64_t position) {
    return (hc_random_reader){.key = key, .position = position, .end = position};
}

uint64_t hc_random_next(hc_random_reader *reader) {
    const uint64_t capacity = HC_COUNT(reader->words) / 2;
    uint64_t place = reader->position % capacity;
    if (reader->position == reader->end) {
        uint64_t first = reader->position - place;
        hc_simd_get()->random.generate(reader->words, reader->key, 2 * first,
                                       HC_COUNT(reader->words));
        reader->end = first + capacity;
    }

    reader->position++;
    return hc_word_pair(reader->words, (int64_t)place);
}
