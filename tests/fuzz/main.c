/* usage: fuzz --target=NAME FILE...
 * With libFuzzer, which ignores flags that have two dashes, its own arguments follow. */
#include <string.h>

#include "base/file.h"
#include "mutate/mutate.h"
#include "sandbox.h"

static const fuzz_target *target;

int LLVMFuzzerInitialize(const int *argc, char ***argv) {
    static const fuzz_target *const all[] = {&fuzz_onnx,      &fuzz_om,       &fuzz_aipp,
                                             &fuzz_pictures,  &fuzz_atc,      &fuzz_rank_table,
                                             &fuzz_handshake, &fuzz_profiler, &fuzz_dump,
                                             &fuzz_precision, &fuzz_singleop};
    for (int i = 1; i < *argc; i++) {
        const char *argument = (*argv)[i];
        for (size_t t = 0; t < HC_COUNT(all) && strncmp(argument, "--target=", 9) == 0; t++)
            if (strcmp(argument + 9, all[t]->name) == 0) target = all[t];
    }
    if (!target) {
        fputs("--target must be one of:", stderr);
        for (size_t t = 0; t < HC_COUNT(all); t++) fprintf(stderr, " %s", all[t]->name);
        fputc('\n', stderr);
        exit(EXIT_FAILURE);
    }
    sandbox_open();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    hc_message_set("%s", "");
    target->run((fuzz_input){data, size});
    return 0;
}

#ifdef HC_LIBFUZZER

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);

void mutate_bytes(fuzz_draft *draft) {
    if (draft->room) draft->size = LLVMFuzzerMutate(draft->data, draft->size, draft->room);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed) {
    fuzz_draft draft = {data, size, room};
    srandom(seed);
    target->mutate(&draft);
    return draft.size;
}

#else

void mutate_bytes(fuzz_draft *draft) {
    (void)draft;
    abort(); /* a replay mutates nothing */
}

int main(int argc, char **argv) {
    LLVMFuzzerInitialize(&argc, &argv);
    for (int i = 2; i < argc; i++) {
        hc_bytes *file;
        puts(argv[i]);
        fflush(stdout);
        FUZZ_ASSERT(__real_hc_bytes_map(argv[i], &file) == HC_OK);
        LLVMFuzzerTestOneInput(file->data, file->size);
        hc_release(file);
    }
    return EXIT_SUCCESS;
}

#endif
