#include "graph/inspect/session.h"

#include <pthread.h>

#include "graph/inspect/dump_config.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { NOBODY, CONFIG_FILE, PROGRAM } in_charge;

static hc_status configure(const char *path) {
    if (!path || !*path || in_charge != NOBODY) return HC_OK;
    hc_dump_config *config;
    HC_TRY(hc_dump_config_read(path, &config));
    if (config) in_charge = CONFIG_FILE;
    hc_dump_config_set(config);
    return HC_OK;
}

static hc_status unconfigure(const char *unused) {
    (void)unused;
    in_charge = NOBODY;
    hc_dump_config_set(NULL);
    return HC_OK;
}

static hc_status refuse_if_configured(void) {
    HC_REQUIRE(in_charge != CONFIG_FILE, HC_ALREADY_DUMPING,
               "the file given to aclInit has begun dumping, which lasts until aclFinalize");
    return HC_OK;
}

static hc_status require_begun(void) {
    HC_TRY(refuse_if_configured());
    HC_REQUIRE(in_charge == PROGRAM, HC_NOT_DUMPING, "aclmdlInitDump has not been called");
    return HC_OK;
}

static hc_status begin(const char *unused) {
    (void)unused;
    HC_TRY(refuse_if_configured());
    HC_REQUIRE(in_charge == NOBODY, HC_ALREADY_INITIALIZED,
               "aclmdlInitDump has been called already");
    in_charge = PROGRAM;
    return HC_OK;
}

static hc_status set(const char *path) {
    hc_dump_config *config;
    HC_TRY(require_begun());
    HC_TRY(hc_dump_config_read(path, &config));
    if (!config)
        hc_dump_warn("%s asks for no model's tensors; it needs a \"dump\" block with a "
                     "\"dump_path\"",
                     path);
    hc_dump_config_set(config);
    return HC_OK;
}

static hc_status end(const char *unused) {
    HC_TRY(require_begun());
    return unconfigure(unused);
}

static hc_status locked(hc_status (*action)(const char *path), const char *path) {
    pthread_mutex_lock(&lock);
    hc_status status = action(path);
    pthread_mutex_unlock(&lock);
    return status;
}

hc_status hc_dump_configure(const char *config_path) {
    return locked(configure, config_path);
}

void hc_dump_unconfigure(void) {
    locked(unconfigure, NULL);
}

hc_status hc_dump_begin(void) {
    return locked(begin, NULL);
}

hc_status hc_dump_set(const char *config_path) {
    return locked(set, config_path);
}

hc_status hc_dump_end(void) {
    return locked(end, NULL);
}
