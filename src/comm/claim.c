#include "comm/claim.h"

#include <assert.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/handle.h"
#include "base/log.h"
#include "memory/pages.h"
#include "runtime/recording.h"

void hc_claims_init(hc_claims *claims) {
    pthread_mutex_init(&claims->lock, NULL);
}

void hc_claims_destroy(hc_claims *claims) {
    assert(LIST_EMPTY(&claims->list));
    pthread_mutex_destroy(&claims->lock);
}

hc_status hc_claim_create(hc_claims *claims, size_t memory_size, void *graph, hc_claim **result) {
    hc_claim *claim = hc_alloc(sizeof *claim);
    if (!claim) return HC_NO_MEMORY;
    claim->graph = graph;
    claim->memory.size = hc_round_up(memory_size, hc_page_size());
    if (memory_size) claim->memory.data = hc_pages_map(claim->memory.size, 0, true);
    if (memory_size && !claim->memory.data) {
        hc_free(claim);
        return HC_NO_MEMORY;
    }

    pthread_mutex_lock(&claims->lock);
    LIST_INSERT_HEAD(&claims->list, claim, link);
    pthread_mutex_unlock(&claims->lock);
    *result = claim;
    return HC_OK;
}

/* Unmapping fails if it would split a mapping when the process has too many. */
static bool release_memory(hc_claims *claims, hc_claim *claim) {
    if (!claim->memory.data || munmap(claim->memory.data, claim->memory.size) == 0) {
        claim->memory.data = NULL;
        return true;
    }
    snprintf(claims->failure, sizeof claims->failure, "%zu bytes could not be released%s: %s",
             claim->memory.size,
             claims->is_closed ? "" : ", and are kept until the communicator is destroyed",
             strerror(errno));
    hc_log(ACL_ERROR, "%s", claims->failure);
    return false;
}

static void remove_claim(hc_claim *claim) {
    LIST_REMOVE(claim, link);
    hc_free(claim);
}

void hc_claim_drop(hc_claims *claims, hc_claim *claim) {
    if (!claim) return;
    pthread_mutex_lock(&claims->lock);
    if (release_memory(claims, claim) || claims->is_closed)
        remove_claim(claim);
    else
        claim->is_orphan = true;
    pthread_mutex_unlock(&claims->lock);
}

void hc_claims_close(hc_claims *claims) {
    pthread_mutex_lock(&claims->lock);
    claims->is_closed = true;
    for (hc_claim *claim = LIST_FIRST(&claims->list), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        release_memory(claims, claim);
        if (claim->is_orphan) remove_claim(claim);
    }
    pthread_mutex_unlock(&claims->lock);
}

/* Gives the handle of one of the graphs, which every claim then forgets, or NULL. */
static void *take_a_graph(hc_claims *claims) {
    void *graph = NULL;
    hc_claim *claim;
    pthread_mutex_lock(&claims->lock);
    LIST_FOREACH (claim, &claims->list, link) {
        if (!graph) graph = claim->graph;
        if (claim->graph == graph) claim->graph = NULL;
    }
    pthread_mutex_unlock(&claims->lock);
    return graph;
}

/* Outside the lock, since unpinning a graph may destroy it, and so drop its claims. */
void hc_claims_spoil_graphs(hc_claims *claims) {
    for (void *handle = take_a_graph(claims); handle; handle = take_a_graph(claims)) {
        hc_recording *graph = hc_handle_pin(HC_HANDLE_RECORDING, handle);
        if (!graph) continue;
        graph->spoilt_by = "a communicator that it uses has been destroyed";
        hc_handle_unpin(handle);
    }
}

hc_status hc_claims_check(hc_claims *claims) {
    pthread_mutex_lock(&claims->lock);
    hc_status status = *claims->failure ? hc_fail(HC_DEVICE_FULL, "%s", claims->failure) : HC_OK;
    pthread_mutex_unlock(&claims->lock);
    return status;
}
