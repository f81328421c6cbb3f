/* The fixed start of an .om file. */
#pragma once

#include "base/file.h"

#define HC_OM_MAGIC "\x89HCOM\r\n\x1a"

enum { HC_OM_VERSION = 1, HC_OM_BUNDLE = 1, HC_OM_TENSOR_ALIGNMENT = 64 };

/* A graph's values are numbered from 1, in the order in which they are defined. */
enum { HC_OM_NO_VALUE = 0 };

typedef struct hc_om_header {
    char magic[8];
    uint32_t version;
    uint32_t flags;
    uint64_t file_size;
    uint64_t index_size; /* the index follows the header */
    uint64_t weights_offset;
    uint64_t reserved[2];
    uint64_t checksum;
} hc_om_header;

_Static_assert(sizeof(hc_om_header) == 64, "the header has no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "files are little-endian");

/* Of a whole file, less the checksum field. */
uint64_t hc_om_checksum(const hc_bytes *file);
