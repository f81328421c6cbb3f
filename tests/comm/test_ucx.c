/* The transport between hosts, on loopback. */
#include <dlfcn.h>

#include "base/alloc.h"
#include "comm/ucx.h"
#include "support.h"

typedef struct end {
    hc_ucx *ucx;
    hc_piece address;
    int64_t value;
    hc_move move;
} end;

static void start(end *e, uint32_t rank, const hc_digest *secret, hc_direction direction) {
    hc_address loopback = hc_address_loopback();
    OK(hc_ucx_create(rank, 2, secret, &e->ucx));
    OK(hc_ucx_start(e->ucx, &loopback, &e->address));
    e->move = (hc_move){.peer = 1 - rank,
                        .direction = direction,
                        .data = (char *)&e->value,
                        .size = sizeof e->value};
}

static void advance(end *e) {
    hc_ucx_progress(e->ucx);
    if (e->move.done < e->move.size) hc_ucx_advance(e->ucx, NULL, &e->move, e->move.size);
}

/* Goes on for a while after the send has finished, so that the message is sure to have arrived. */
static void send_to(end *receiver, end *sender) {
    void *address = hc_alloc(receiver->address.size);
    memcpy(address, receiver->address.data, receiver->address.size);
    hc_ucx_add_peer(sender->ucx, 0, address);
    for (int rounds_after = 0; rounds_after < 100; usleep(500)) {
        advance(receiver);
        advance(sender);
        if (sender->move.done) rounds_after++;
    }
}

TEST(data_is_taken_only_from_a_holder_of_the_secret) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    skip(); /* UCX is not instrumented */
#endif
    if (!dlopen("libucp.so.0", RTLD_NOW)) skip();
    hc_digest secret = hc_digest_random(), guess = hc_digest_random();
    end receiver = {0}, stranger = {.value = 666}, member = {.value = 42};
    start(&receiver, 0, &secret, HC_RECEIVES);
    start(&stranger, 1, &guess, HC_SENDS);
    start(&member, 1, &secret, HC_SENDS);

    send_to(&receiver, &stranger);
    assert_true(receiver.move.done == 0 && receiver.value == 0);
    send_to(&receiver, &member);
    while (!receiver.move.done) advance(&receiver);
    assert_int_equal(receiver.value, 42);

    end *ends[] = {&stranger, &member, &receiver};
    for (size_t i = 0; i < HC_COUNT(ends); i++) {
        hc_ucx_disconnect(ends[i]->ucx, 0, false);
        hc_ucx_await_disconnects(ends[i]->ucx);
        hc_ucx_destroy(ends[i]->ucx);
    }
}

SUITE(CASE(data_is_taken_only_from_a_holder_of_the_secret))
