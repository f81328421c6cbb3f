/* Mutations that keep an input's syntax, so that most of them get past the parser. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "fuzz.h"

/* libFuzzer's own. */
void mutate_bytes(fuzz_draft *draft);
/* Changes a number, puts `addition` at `position`, or changes bytes. */
void mutate_text(fuzz_draft *draft, const char *addition, size_t position);
/* `words` are the keys and strings that mean something. */
void mutate_json(fuzz_draft *draft, const char *words);
/* For an ONNX model, or the index of an .om file. */
void mutate_message(fuzz_draft *draft, const ProtobufCMessageDescriptor *type);

/* Replaces the bytes from `start` to `end`, unless there is no room. */
bool mutate_splice(fuzz_draft *draft, size_t start, size_t end, const void *bytes, size_t size);
/* Mutates them as an input of their own, and gives their new size. */
size_t mutate_part(fuzz_draft *draft, size_t start, size_t end, void (*mutate)(fuzz_draft *));
/* The same for one of the texts that zero bytes end, counted from 0. */
void mutate_text_at(fuzz_draft *draft, size_t index, void (*mutate)(fuzz_draft *));

static inline size_t below(size_t limit) {
    return limit ? (size_t)random() % limit : 0;
}

static inline bool one_in(size_t count) {
    return below(count) == 0;
}

/* Mostly small, and otherwise at the edge of some range. */
int64_t any_integer(void);
double any_real(void);

typedef struct word {
    char text[64];
} word;

/* The words have spaces between them. */
word any_word(const char *words);
