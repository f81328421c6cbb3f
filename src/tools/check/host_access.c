#include "tools/check/host_access.h"

#include <sys/mman.h>
#include <ucontext.h>
#include <unistd.h>

#include "memory/pages.h"
#include "tools/check/blocks.h"
#include "tools/check/guard.h"

static HC_VECTOR(char *) stand_in_pages;

static void report_wild_access(hc_shadow *s, hc_touch *t) {
    size_t offset = t->shape.low;
    const hc_loss *loss = hc_shadow_loss(s, offset, offset + 1);
    bool is_pinned = hc_is_mapped_for_host(s->kind);
    hc_actor host = hc_touch_actor(t);
    if (is_pinned && loss) {
        hc_report_use_after_free(s, host, loss);
        return;
    }

    json_t *finding =
        hc_finding_begin(is_pinned ? "out-of-bounds" : "host-access", host, s->made_by);
    hc_finding_add(finding, host, "%s", t->writes ? "written" : "read");
    hc_finding_add_memory(finding, s, hc_block_at(s, offset));
    hc_finding_end(
        finding,
        is_pinned ? "Check the index." : "Copy it to or from host memory with aclrtMemcpy.",
        "host code %s byte %zu of %s, which %s", t->writes ? "writes" : "reads", offset,
        hc_memory_kind_name(s->kind), is_pinned ? "is past its end" : "it cannot reach on an NPU");
}

/* It would end the program on an NPU. But a test fails for it anyway, and the others should run. */
static void survive_or_end(char *address, bool has_faulted) {
    if (hc_check_preload->test_runner() != getpid()) {
        hc_written_report_doubts(NULL);
        hc_check_end_program();
    }
    if (!has_faulted) return;

    char *page = address - (uintptr_t)address % hc_page_size();
    if (HC_PUSH(&stand_in_pages, page) != HC_OK ||
        mprotect(page, hc_page_size(), PROT_READ | PROT_WRITE) != 0)
        hc_check_end_program();
}

void hc_host_access_end_test(void) {
    while (stand_in_pages.count > 0)
        hc_pages_forbid(stand_in_pages.items[--stand_in_pages.count], hc_page_size());
}

/* Gives whether the bytes are in live pinned memory. */
static bool examine(hc_shadow *s, const char *address, size_t size, hc_touch t, bool has_faulted) {
    size_t offset = (size_t)(address - s->address);
    t.shape = hc_shape_dense(offset, size);
    bool is_mapped = hc_is_mapped_for_host(s->kind) && !s->freed.count &&
                     offset + size <= hc_round_up(s->size, hc_page_size());
    if (!is_mapped) {
        report_wild_access(s, &t);
        survive_or_end((char *)address, has_faulted);
        return false;
    }

    hc_guards_check(s, &t);
    return true;
}

void hc_host_access_whole(const void *address, size_t size, bool writes) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    if (s) examine(s, address, size, (hc_touch){.writes = writes}, false);
    hc_check_unlock();
}

void *hc_host_access_bypass(const void *address) {
    hc_check_lock();
    const hc_shadow *s = hc_shadow_at(address);
    size_t offset = s ? (size_t)((const char *)address - s->address) : 0;
    /* Of other memory too, so that the call succeeds and the access is then reported. */
    void *other =
        s && s->allocation && offset < s->size ? s->allocation->data + offset : (void *)address;
    hc_check_unlock();
    return other;
}

/* An access to a guard's neighbour is let through. On x86-64 the processor traps after that one
 * instruction, and the page is guarded again. Elsewhere it stays open. */
#ifdef __x86_64__
enum { TRAP_FLAG = 0x100, WRITE_FAULT = 2 };
#define INSTRUCTION(machine) ((machine)->gregs[REG_RIP])
#define IS_WRITE(machine) ((machine)->gregs[REG_ERR] & WRITE_FAULT)
#define SET_STEPPING(machine, on)                                                                  \
    ((machine)->gregs[REG_EFL] = ((machine)->gregs[REG_EFL] & ~TRAP_FLAG) | ((on) ? TRAP_FLAG : 0))
#else
#define INSTRUCTION(machine) ((void)(machine), NULL)
#define IS_WRITE(machine) false
#define SET_STEPPING(machine, on) (void)(machine)
#endif

static _Thread_local struct {
    size_t count;
    char *pages[8];
} opened;

static bool close_pages(mcontext_t *machine) {
    if (opened.count == 0) return false;
    hc_check_lock();
    while (opened.count > 0) {
        const char *page = opened.pages[--opened.count];
        hc_shadow *s = hc_shadow_at(page);
        size_t index = s ? (size_t)(page - s->address) / hc_page_size() : 0;
        if (s) hc_guards_restore(s, index);
    }
    hc_check_unlock();
    SET_STEPPING(machine, false);
    return true;
}

/* Returns with the lock held. Gives the shadow if the address is in a page of pinned memory. */
static hc_shadow *lock_page(const char *address, size_t *page) {
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    *page = s ? (size_t)(address - s->address) / hc_page_size() : 0;
    return s && *page < s->view.pages.size / hc_page_size() ? s : NULL;
}

static bool is_readable(const char *address) {
    size_t page;
    const hc_shadow *s = lock_page(address, &page);
    bool readable = s && hc_guards_protection(s, page) == PROT_READ;
    hc_check_unlock();
    return readable;
}

/* If the page is guarded too, the access faults again. */
static bool page_in(const char *address) {
    size_t page;
    hc_shadow *s = lock_page(address, &page);
    bool was_absent = s && hc_view_page_in(&s->view, page, hc_guards_protection(s, page));
    hc_check_unlock();
    return was_absent;
}

bool hc_host_access_handle_signal(int number, siginfo_t *info, void *context) {
    mcontext_t *machine = &((ucontext_t *)context)->uc_mcontext;
    if (number == SIGTRAP) return close_pages(machine);
    char *address = info->si_addr, *page = address - (uintptr_t)address % hc_page_size();
    if (page_in(address)) return true;

    bool writes = INSTRUCTION(machine) ? IS_WRITE(machine) : is_readable(address);
    hc_touch t = {.writes = writes, .instruction = (const void *)INSTRUCTION(machine)};
    hc_check_lock();
    hc_shadow *s = hc_shadow_at(address);
    bool is_pinned = s && examine(s, address, 1, t, true);
    bool is_open = is_pinned ? hc_view_open(&s->view, (size_t)(page - s->address) / hc_page_size())
                             : s != NULL;
    if (is_pinned && is_open && s->guards && opened.count < HC_COUNT(opened.pages)) {
        opened.pages[opened.count++] = page;
        SET_STEPPING(machine, true);
    }
    hc_check_unlock();
    return is_open;
}
