#include "comm/ledger.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "base/log.h"
#include "memory/pages.h"

typedef LIST_HEAD(claim_list, hc_claim) claim_list;

/* One graph's claims. It lasts until the graph's destroy callback, which the graph outlives. */
typedef struct hc_account {
    hc_recording *graph;
    claim_list claims;
    LIST_ENTRY(hc_account) link;
} hc_account;

/* Each listed claim has a reference for its list. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, hc_account) accounts;
static claim_list unreleased;

/* Unmapping fails if it would split a mapping when the process has too many. */
static bool release_memory(hc_claim *claim) {
    if (claim->memory.data && munmap(claim->memory.data, claim->memory.size) != 0) return false;
    claim->memory.data = NULL;
    return true;
}

static void destroy_claim(void *self) {
    hc_claim *claim = self;
    release_memory(claim);
    hc_release(claim->comm);
    hc_free(claim);
}

hc_status hc_claim_create(hc_comm *comm, size_t memory_size, hc_claim **result) {
    hc_claim *claim = hc_object_create(sizeof *claim, destroy_claim);
    if (!claim) return HC_NO_MEMORY;
    claim->comm = hc_retain(comm);
    claim->memory.size = hc_round_up(memory_size, hc_page_size());
    if (memory_size && !(claim->memory.data = hc_pages_map(claim->memory.size, 0, true))) {
        hc_release(claim);
        return HC_NO_MEMORY;
    }
    *result = claim;
    return HC_OK;
}

static void report(hc_claim *claim, uint64_t graph) {
    hc_news failure = {.result = HCCL_E_MEMORY};
    snprintf(failure.text, sizeof failure.text,
             "%zu bytes of graph %llu could not be released, and are kept until the communicator "
             "is destroyed: %s",
             claim->memory.size, (unsigned long long)graph, strerror(errno));
    hc_log(ACL_ERROR, "%s", failure.text);
    pthread_mutex_lock(&claim->comm->lock);
    claim->comm->release_failure = failure;
    pthread_mutex_unlock(&claim->comm->lock);
}

/* The graph's last replay is over, so no transport is using its memory. */
static void close_account(void *self) {
    hc_account *account = self;
    pthread_mutex_lock(&lock);
    LIST_REMOVE(account, link);
    for (hc_claim *claim = LIST_FIRST(&account->claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        if (release_memory(claim)) {
            hc_release(claim);
        } else {
            report(claim, account->graph->id);
            LIST_INSERT_HEAD(&unreleased, claim, link);
        }
    }
    pthread_mutex_unlock(&lock);
    hc_free(account);
}

static hc_status record_locked(hc_recording *graph, hc_claim *claim) {
    hc_account *account;
    LIST_FOREACH (account, &accounts, link)
        if (account->graph == graph) break;
    if (!account) {
        account = hc_alloc(sizeof *account);
        hc_status status =
            account ? hc_recording_on_destroy(graph, close_account, account) : HC_NO_MEMORY;
        if (status != HC_OK) {
            hc_free(account);
            return status;
        }
        account->graph = graph;
        LIST_INSERT_HEAD(&accounts, account, link);
    }
    hc_retain(claim);
    LIST_INSERT_HEAD(&account->claims, claim, link);
    return HC_OK;
}

hc_status hc_ledger_record(hc_recording *graph, hc_claim *claim) {
    return HC_LOCKED(&lock, record_locked(graph, claim));
}

void hc_ledger_spoil_graphs(const hc_comm *comm) {
    const hc_account *account;
    const hc_claim *claim;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (account, &accounts, link)
        LIST_FOREACH (claim, &account->claims, link)
            if (claim->comm == comm)
                account->graph->spoilt_by = "a communicator that it uses has been destroyed";
    pthread_mutex_unlock(&lock);
}

static void release_claims_of(claim_list *claims, const hc_comm *comm) {
    for (hc_claim *claim = LIST_FIRST(claims), *next; claim; claim = next) {
        next = LIST_NEXT(claim, link);
        if (claim->comm != comm) continue;
        LIST_REMOVE(claim, link);
        if (!release_memory(claim))
            hc_log(ACL_ERROR, "%zu bytes could not be released: %s", claim->memory.size,
                   strerror(errno));
        hc_release(claim);
    }
}

void hc_ledger_close_comm(const hc_comm *comm) {
    hc_account *account;
    pthread_mutex_lock(&lock);
    LIST_FOREACH (account, &accounts, link) release_claims_of(&account->claims, comm);
    release_claims_of(&unreleased, comm);
    pthread_mutex_unlock(&lock);
}
