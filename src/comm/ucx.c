/* A move is one tagged message. UCX is loaded on demand, because loading it installs signal
 * handlers and hooks on mmap that a program on one host should not get. */
#include <dlfcn.h>
#include <glob.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "comm/transport.h"

#define CLOSING_TIME HC_SECOND

// clang-format off
#define FUNCTIONS(X) \
    X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) X(ucp_init_version) \
    X(ucp_cleanup) X(ucp_worker_create) X(ucp_worker_destroy) X(ucp_worker_get_address) \
    X(ucp_worker_release_address) X(ucp_worker_get_efd) X(ucp_worker_arm) X(ucp_worker_progress) \
    X(ucp_ep_create) X(ucp_ep_close_nbx) X(ucp_tag_send_nbx) X(ucp_tag_recv_nbx) \
    X(ucp_request_check_status) X(ucp_request_cancel) X(ucp_request_free) X(ucs_status_string)
// clang-format on

static struct {
#define X(name) __typeof__(name) *(name);
    FUNCTIONS(X)
#undef X
} api;
static char load_error[256];

typedef struct hc_ucx {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    int event_fd;
} hc_ucx;

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) snprintf(load_error, sizeof load_error, "it has no %s", name);
    return symbol;
}

static void load(void) {
    void *library = dlopen("libucp.so.0", RTLD_NOW);
    if (!library) {
        snprintf(load_error, sizeof load_error, "%s", dlerror());
        return;
    }
#define X(name) *(void **)&api.name = find(library, #name);
    FUNCTIONS(X)
#undef X
}

static hc_status checked(ucs_status_t status, const char *action) {
    HC_REQUIRE(status == UCS_OK, HCCL_E_NETWORK, "UCX cannot %s: %s", action,
               api.ucs_status_string(status));
    return HC_OK;
}

static void prefer(ucp_config_t *config, const char *name, const char *value) {
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_%s", name);
    if (!getenv(variable)) api.ucp_config_modify(config, name, value);
}

/* The interface that we listen on, and any RDMA device. */
static void choose_devices(ucp_config_t *config, const hc_address *address) {
    char devices[512];
    glob_t found;
    if (!hc_address_interface(address, devices)) return;
    if (!hc_address_is_loopback(address) && glob("/sys/class/infiniband/*", 0, NULL, &found) == 0) {
        for (size_t i = 0, used; i < found.gl_pathc && (used = strlen(devices)) < 400; i++)
            snprintf(devices + used, sizeof devices - used, ",%s:1", basename(found.gl_pathv[i]));
        globfree(&found);
    }
    prefer(config, "NET_DEVICES", devices);
}

/* UCX lets anyone connect, but a receive takes only a message with its tag. */
static ucp_tag_t secret_tag(const hc_digest *secret, uint32_t sender, uint32_t receiver) {
    struct {
        char purpose[4];
        uint32_t sender, receiver;
    } route = {"ucx", sender, receiver};
    return hc_digest_number(secret, &route, sizeof route);
}

hc_status hc_ucx_open(hc_comm *comm, hc_piece *address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    HC_REQUIRE(!*load_error, HCCL_E_NETWORK, "ranks on several hosts need UCX: %s", load_error);
    hc_ucx *ucx = comm->ucx = hc_alloc(sizeof *ucx);
    if (!ucx) return HC_NO_MEMORY;
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        comm->peers[rank].ucx_tags[HC_SENDS] = secret_tag(&comm->secret, comm->rank, rank);
        comm->peers[rank].ucx_tags[HC_RECEIVES] = secret_tag(&comm->secret, rank, comm->rank);
    }
    ucp_config_t *config;
    HC_TRY(checked(api.ucp_config_read(NULL, NULL, &config), "read its settings"));
    choose_devices(config, &comm->peers[comm->rank].card.address);
    prefer(config, "TLS", "^sm"); /* it would take two containers on one machine for one host */
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucs_status_t status =
        api.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, config, &ucx->context);
    api.ucp_config_release(config);
    HC_TRY(checked(status, "start"));
    ucp_worker_params_t turns = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                 .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    HC_TRY(checked(api.ucp_worker_create(ucx->context, &turns, &ucx->worker), "make a worker"));
    HC_TRY(checked(api.ucp_worker_get_efd(ucx->worker, &ucx->event_fd), "sleep"));
    HC_TRY(checked(api.ucp_worker_get_address(ucx->worker, &ucx->address, &address->size),
                   "give its address"));
    address->data = (char *)ucx->address;
    return HC_OK;
}

/* An error matters only to a move, which sees it in its own request. */
static void ignore_error(void *context, ucp_ep_h endpoint, ucs_status_t status) {
    (void)context, (void)endpoint, (void)status;
}

static ucs_status_ptr_t post(hc_comm *comm, hc_move *move) {
    static const ucp_request_param_t plain;
    hc_peer *peer = &comm->peers[move->peer];
    ucp_tag_t tag = peer->ucx_tags[move->direction] + move->lane;
    if (move->direction == HC_RECEIVES)
        return api.ucp_tag_recv_nbx(comm->ucx->worker,
                                    move->operand ? move->staging : hc_move_buffer(move),
                                    move->size, tag, UINT64_MAX, &plain);
    if (!peer->ucx_endpoint) {
        ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                                UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                  .address = peer->ucx_address,
                                  .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                  .err_handler = {ignore_error, NULL}};
        ucp_ep_h endpoint;
        ucs_status_t status = api.ucp_ep_create(comm->ucx->worker, &params, &endpoint);
        if (status != UCS_OK) return UCS_STATUS_PTR(status);
        peer->ucx_endpoint = endpoint;
    }
    return api.ucp_tag_send_nbx(peer->ucx_endpoint, hc_move_buffer(move), move->size, tag, &plain);
}

/* Afterwards the request is NULL if it went well, an error, or still under way. */
static void settle(void **request) {
    if (!UCS_PTR_IS_PTR(*request)) return;
    ucs_status_t status = api.ucp_request_check_status(*request);
    if (status == UCS_INPROGRESS) return;
    api.ucp_request_free(*request);
    *request = UCS_STATUS_PTR(status);
}

bool hc_ucx_advance(hc_comm *comm, const hc_comm_signature *signature, hc_move *move,
                    size_t limit) {
    bool may_finish = limit == move->size, posts = !move->posted && (may_finish || move->operand);
    if (posts) move->request = post(comm, move);
    move->posted |= posts;
    settle(&move->request);
    /* The move stalls, since news of the real cause may be on its way. */
    if (UCS_PTR_IS_ERR(move->request) && comm->peers[move->peer].presence == HC_HERE)
        comm->peers[move->peer].presence = HC_LOST;
    if (!move->posted || move->request || !may_finish) return posts;
    if (move->operand) hc_move_deliver(move, signature, move->staging, move->size);
    move->done = move->size;
    return true;
}

bool hc_ucx_progress(hc_comm *comm) {
    return api.ucp_worker_progress(comm->ucx->worker) > 0;
}

int hc_ucx_arm(hc_comm *comm) {
    return api.ucp_worker_arm(comm->ucx->worker) == UCS_ERR_BUSY ? -1 : comm->ucx->event_fd;
}

static void finish(hc_comm *comm, void **request, int64_t deadline) {
    for (settle(request); UCS_PTR_IS_PTR(*request) && hc_now() < deadline; settle(request))
        if (!hc_ucx_progress(comm)) poll(&(struct pollfd){hc_ucx_arm(comm), POLLIN}, 1, 1);
    if (UCS_PTR_IS_PTR(*request)) api.ucp_request_free(*request);
    *request = NULL;
}

static void close_worker(hc_comm *comm, bool graceful) {
    hc_ucx *ucx = comm->ucx;
    int64_t deadline = hc_now() + CLOSING_TIME;
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS};
    for (uint32_t rank = 0; rank < comm->size; rank++) {
        void **endpoint = &comm->peers[rank].ucx_endpoint; /* and then the request to close it */
        how.flags = graceful && comm->peers[rank].presence == HC_HERE ? 0 : UCP_EP_CLOSE_FLAG_FORCE;
        if (*endpoint) *endpoint = api.ucp_ep_close_nbx(*endpoint, &how);
    }
    for (uint32_t rank = 0; rank < comm->size; rank++)
        finish(comm, &comm->peers[rank].ucx_endpoint, deadline);
    hc_operation *operation;
    TAILQ_FOREACH (operation, &comm->operations, link) {
        for (size_t i = 0; i < operation->moves.count; i++) {
            void **request = &operation->moves.items[i].request;
            if (UCS_PTR_IS_PTR(*request)) api.ucp_request_cancel(ucx->worker, *request);
            finish(comm, request, 0);
        }
    }
    if (ucx->address) api.ucp_worker_release_address(ucx->worker, ucx->address);
    api.ucp_worker_destroy(ucx->worker);
}

void hc_ucx_close(hc_comm *comm, bool graceful) {
    if (!comm->ucx) return;
    if (comm->ucx->worker) close_worker(comm, graceful);
    if (comm->ucx->context) api.ucp_cleanup(comm->ucx->context);
    hc_free(comm->ucx);
    comm->ucx = NULL;
}
