/* UCX is loaded on demand, because loading it installs hooks on mmap that a program on one host
 * should not get. */
#include "comm/ucx.h"

#include <dlfcn.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucp/api/ucp.h>

#include "base/alloc.h"

#define CLOSING_TIME HC_SECOND

// clang-format off
#define FUNCTIONS(X) \
    X(ucp_get_version) X(ucp_config_read) X(ucp_config_modify) X(ucp_config_release) X(ucp_init_version) \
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

typedef struct ucx_peer {
    void *address;
    ucp_ep_h endpoint; /* made at the first send */
    void *closing;     /* the request that closes it */
    ucp_tag_t tags[2]; /* by direction, for the first channel */
} ucx_peer;

struct hc_ucx {
    ucp_context_h context;
    ucp_worker_h worker;
    ucp_address_t *address;
    int event_fd;
    uint32_t size;
    ucx_peer peers[];
};

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) snprintf(load_error, sizeof load_error, "it has no %s", name);
    return symbol;
}

/* As it loads, UCX takes over SIGHUP and the signals of faults, and gives the thread a stack for
 * them. It has no switch for that but the environment, which is the program's too. */
static void *open_keeping_signals(const char *name) {
    struct sigaction actions[NSIG] = {0};
    stack_t stack;
    sigaltstack(NULL, &stack);
    for (int number = 1; number < NSIG; number++) sigaction(number, NULL, &actions[number]);

    void *library = dlopen(name, RTLD_NOW);

    for (int number = 1; number < NSIG; number++) {
        struct sigaction now;
        if (sigaction(number, NULL, &now) == 0 && now.sa_handler != actions[number].sa_handler)
            sigaction(number, &actions[number], NULL);
    }
    sigaltstack(&stack, NULL);
    return library;
}

static void load(void) {
    void *library = open_keeping_signals("libucp.so.0");
    if (!library) {
        snprintf(load_error, sizeof load_error, "%s", dlerror());
        return;
    }
#define X(name) *(void **)&api.name = find(library, #name);
    FUNCTIONS(X)
#undef X
}

static hc_status checked(ucs_status_t status, const char *action) {
    HC_REQUIRE(status == UCS_OK, HC_NETWORK_FAILED, "UCX cannot %s: %s", action,
               api.ucs_status_string(status));
    return HC_OK;
}

static void prefer(ucp_config_t *config, const char *name, const char *value) {
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_%s", name);
    if (!getenv(variable)) api.ucp_config_modify(config, name, value);
}

/* Over TCP, UCX sends data in pieces of this size, which just fills four of Linux's largest
 * packets. Its own 64 KiB is a little more than one, and so costs two. From 1.17 on, the name needs
 * the transport's prefix. */
static void fit_pieces_to_packets(ucp_config_t *config) {
    unsigned major, minor, release;
    api.ucp_get_version(&major, &minor, &release);
    const char *name = major > 1 || minor >= 17 ? "TCP_RX_SEG_SIZE" : "RX_SEG_SIZE";
    if (!getenv("UCX_TCP_RX_SEG_SIZE")) api.ucp_config_modify(config, name, "261000");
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

hc_status hc_ucx_create(uint32_t rank, uint32_t size, const hc_digest *secret, hc_ucx **result) {
    hc_ucx *ucx = *result = hc_alloc(sizeof *ucx + size * sizeof *ucx->peers);
    if (!ucx) return HC_NO_MEMORY;
    ucx->size = size;
    for (uint32_t peer = 0; peer < size; peer++) {
        ucx->peers[peer].tags[HC_SENDS] = secret_tag(secret, rank, peer);
        ucx->peers[peer].tags[HC_RECEIVES] = secret_tag(secret, peer, rank);
    }
    return HC_OK;
}

void hc_ucx_add_peer(hc_ucx *ucx, uint32_t rank, void *address) {
    ucx->peers[rank].address = address;
}

hc_status hc_ucx_start(hc_ucx *ucx, const hc_address *local, hc_piece *address) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    HC_REQUIRE(!*load_error, HC_NETWORK_FAILED, "ranks on several hosts need UCX: %s", load_error);

    ucp_config_t *config;
    HC_TRY(checked(api.ucp_config_read(NULL, NULL, &config), "read its settings"));
    choose_devices(config, local);
    fit_pieces_to_packets(config);
    prefer(config, "TLS", "^sm"); /* it would take two containers on one machine for one host */
    ucp_params_t wanted = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                           .features = UCP_FEATURE_TAG | UCP_FEATURE_WAKEUP};
    ucs_status_t status =
        api.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &wanted, config, &ucx->context);
    api.ucp_config_release(config);
    HC_TRY(checked(status, "start"));

    ucp_worker_params_t serialized = {.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
                                      .thread_mode = UCS_THREAD_MODE_SERIALIZED};
    HC_TRY(
        checked(api.ucp_worker_create(ucx->context, &serialized, &ucx->worker), "make a worker"));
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

static ucs_status_t connect_to(hc_ucx *ucx, ucx_peer *peer) {
    ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE |
                                            UCP_EP_PARAM_FIELD_ERR_HANDLER,
                              .address = peer->address,
                              .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                              .err_handler = {ignore_error, NULL}};
    ucp_ep_h endpoint;
    ucs_status_t status = api.ucp_ep_create(ucx->worker, &params, &endpoint);
    if (status == UCS_OK) peer->endpoint = endpoint;
    return status;
}

static ucs_status_ptr_t post(hc_ucx *ucx, hc_move *move) {
    static const ucp_request_param_t plain;
    ucx_peer *peer = &ucx->peers[move->peer];
    ucp_tag_t tag = peer->tags[move->direction] + move->channel;
    if (move->direction == HC_RECEIVES) {
        char *target = move->operand ? move->staging : hc_move_buffer(move);
        return api.ucp_tag_recv_nbx(ucx->worker, target, move->size, tag, UINT64_MAX, &plain);
    }

    ucs_status_t status = peer->endpoint ? UCS_OK : connect_to(ucx, peer);
    if (status != UCS_OK) return UCS_STATUS_PTR(status);
    return api.ucp_tag_send_nbx(peer->endpoint, hc_move_buffer(move), move->size, tag, &plain);
}

/* Afterwards the request is NULL if it went well, an error, or still under way. */
static void settle(void **request) {
    if (!UCS_PTR_IS_PTR(*request)) return;
    ucs_status_t status = api.ucp_request_check_status(*request);
    if (status == UCS_INPROGRESS) return;
    api.ucp_request_free(*request);
    *request = UCS_STATUS_PTR(status);
}

hc_move_progress hc_ucx_advance(hc_ucx *ucx, const hc_comm_signature *signature, hc_move *move,
                                size_t limit) {
    hc_move_progress progress = {0};
    bool may_finish = limit == move->size;
    bool is_staged = move->operand != NULL; /* so it can arrive before it may be used */
    if (!move->posted && (may_finish || is_staged)) {
        move->request = post(ucx, move);
        move->posted = true;
        progress.has_moved = true;
    }

    settle(&move->request);
    /* The move stalls, since a control message with the real cause may be on its way. */
    if (UCS_PTR_IS_ERR(move->request))
        progress.ucx_error = api.ucs_status_string(UCS_PTR_STATUS(move->request));
    if (!move->posted || move->request || !may_finish) return progress;

    if (is_staged) hc_move_deliver(move, signature, move->staging, move->size);
    move->done = move->size;
    progress.has_moved = true;
    return progress;
}

bool hc_ucx_progress(hc_ucx *ucx) {
    return api.ucp_worker_progress(ucx->worker) > 0;
}

int hc_ucx_arm(hc_ucx *ucx) {
    return api.ucp_worker_arm(ucx->worker) == UCS_ERR_BUSY ? -1 : ucx->event_fd;
}

static void finish(hc_ucx *ucx, void **request, int64_t deadline) {
    for (settle(request); UCS_PTR_IS_PTR(*request) && hc_now() < deadline; settle(request))
        if (!hc_ucx_progress(ucx))
            poll(&(struct pollfd){.fd = hc_ucx_arm(ucx), .events = POLLIN}, 1, 1);
    if (UCS_PTR_IS_PTR(*request)) api.ucp_request_free(*request);
    *request = NULL;
}

void hc_ucx_disconnect(hc_ucx *ucx, uint32_t rank, bool delivers_first) {
    ucx_peer *peer = &ucx->peers[rank];
    if (!peer->endpoint) return;
    ucp_request_param_t how = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                               .flags = delivers_first ? 0 : UCP_EP_CLOSE_FLAG_FORCE};
    peer->closing = api.ucp_ep_close_nbx(peer->endpoint, &how);
    peer->endpoint = NULL;
}

void hc_ucx_await_disconnects(hc_ucx *ucx) {
    int64_t deadline = hc_now() + CLOSING_TIME;
    for (uint32_t rank = 0; rank < ucx->size; rank++)
        finish(ucx, &ucx->peers[rank].closing, deadline);
}

void hc_ucx_cancel(hc_ucx *ucx, hc_move *move) {
    if (UCS_PTR_IS_PTR(move->request)) api.ucp_request_cancel(ucx->worker, move->request);
    finish(ucx, &move->request, 0);
}

void hc_ucx_destroy(hc_ucx *ucx) {
    if (ucx->address) api.ucp_worker_release_address(ucx->worker, ucx->address);
    if (ucx->worker) api.ucp_worker_destroy(ucx->worker);
    if (ucx->context) api.ucp_cleanup(ucx->context);
    for (uint32_t rank = 0; rank < ucx->size; rank++) hc_free(ucx->peers[rank].address);
    hc_free(ucx);
}
