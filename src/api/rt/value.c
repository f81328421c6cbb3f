#include "runtime/value.h"
#include "api/call.h"

static hc_status open_word(void *address, hc_place *word) {
    HC_REQUIRE((uintptr_t)address % sizeof(uint64_t) == 0, HC_UNALIGNED,
               "%p is not aligned to 8 bytes", address);
    HC_TRY(hc_place_open(address, sizeof(uint64_t), word));
    HC_REQUIRE(word->allocation, HC_BAD_ARGUMENT, "%p is neither device nor pinned memory",
               address);
    return HC_OK;
}

aclError aclrtValueWrite(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    hc_place word = {0};
    HC_EXPECT(&call, flag == 0, "flag is %u, and must be 0", flag);
    HC_STEP(&call, open_word(devAddr, &word));
    HC_STEP(&call, hc_value_write(s, word, value));
    hc_place_close(&word);
    return hc_call_end(&call);
}

aclError aclrtValueWait(void *devAddr, uint64_t value, uint32_t flag, aclrtStream stream) {
    hc_call call = hc_call_begin(__func__);
    hc_stream *s = hc_arg_stream(&call, stream);
    hc_place word = {0};
    HC_EXPECT(&call, flag <= ACL_STREAM_WAIT_VALUE_NOR, "flag %u is not a comparison", flag);
    HC_STEP(&call, open_word(devAddr, &word));
    HC_STEP(&call,
            hc_value_await(s, word,
                           (hc_condition){.comparison = (hc_comparison)flag, .operand = value}));
    hc_place_close(&word);
    return hc_call_end(&call);
}
