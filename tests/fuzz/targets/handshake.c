/* HCCL's handshake. The input is a byte each for the role, the rank and the number of ranks, a root
 * info's start if it joins, and then what it hears on each connection. */
#include <string.h>

#include "comm/join.h"
#include "mutate/mutate.h"
#include "sandbox.h"

enum { ROOT_INFO_SIZE = 128 };

static void host(fuzz_input input) {
    hc_invitation invitation = {hc_address_loopback(), 1};
    sandbox_play(input);
    FUZZ_ASSERT(hc_rendezvous_start(&invitation, HC_SECOND) == HC_OK);
}

static void join(fuzz_input input, uint32_t rank, uint32_t size) {
    HcclRootInfo info = {{0}};
    hc_invitation invitation;
    hc_comm *comm;
    fuzz_input start = fuzz_take(&input, ROOT_INFO_SIZE);
    memcpy(&info, start.data, start.size);
    sandbox_play(input);
    if (fuzz_ok(hc_invitation_read(&info, &invitation)))
        FUZZ_ASSERT(!fuzz_ok(hc_comm_join(&invitation, rank, size, (hc_comm_options){0}, &comm)));
}

static void run(fuzz_input input) {
    unsigned joins = fuzz_take_byte(&input) & 1, rank = fuzz_take_byte(&input),
             size = fuzz_take_byte(&input);
    if (joins)
        join(input, rank, size);
    else
        host(input);
}

const fuzz_target fuzz_handshake = {"handshake", run, mutate_bytes};
