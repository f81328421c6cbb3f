#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum { CHUNK_SIZE = 4000 };

struct hc_arena_chunk {
    struct hc_arena_chunk *next;
    max_align_t data[];
};

static char *add_chunk(hc_arena *arena, size_t size) {
    struct hc_arena_chunk *chunk = hc_alloc_uninitialized(sizeof *chunk + size);
    if (!chunk) return NULL;
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    arena->size += size;
    return (char *)chunk->data;
}

static void *take(hc_arena *arena, size_t size) {
    size = hc_round_up(size ? size : 1, _Alignof(max_align_t));
    if (hc_alloc_is_audited) return add_chunk(arena, size);
    if (size > arena->left) {
        if (size > CHUNK_SIZE / 2) return add_chunk(arena, size);
        char *fresh = add_chunk(arena, CHUNK_SIZE);
        if (!fresh) return NULL;
        arena->next = fresh;
        arena->left = CHUNK_SIZE;
    }

    arena->next += size;
    arena->left -= size;
    return arena->next - size;
}

void *hc_arena_alloc(hc_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX) bytes = PTRDIFF_MAX;
    void *memory = take(arena, bytes);
    return memory ? memset(memory, 0, bytes) : NULL;
}

void *hc_arena_copy(hc_arena *arena, const void *data, size_t size) {
    void *copy = take(arena, size);
    return copy && size ? memcpy(copy, data, size) : copy;
}

char *hc_arena_printf(hc_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    size_t size = (size_t)vsnprintf(NULL, 0, format, arguments) + 1;
    va_end(arguments);

    char *text = take(arena, size);
    if (!text) return NULL;
    va_start(arguments, format);
    vsnprintf(text, size, format, arguments);
    va_end(arguments);
    return text;
}

void hc_arena_free(hc_arena *arena) {
    while (arena->chunks) {
        struct hc_arena_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        hc_free(chunk);
    }
    *arena = (hc_arena){0};
}
