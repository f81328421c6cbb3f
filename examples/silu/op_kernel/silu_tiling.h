/* What the host tells the kernel. */
#pragma once

#include <stdint.h>

struct SiluTiling {
    uint64_t count;
};
