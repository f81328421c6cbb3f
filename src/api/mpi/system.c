/* Starting version 2, its memory, alignment, and waiting on descriptors. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "api/mpi/call.h"
#include "base/settings.h"
#include "base/wait.h"
#include "memory/heap.h"

hi_s32 hi_mpi_sys_init(hi_void) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    if (HC_STEP(&c.call, hc_settings_check()) == HC_OK) hc_mpi_users++;

    /* On a board, programs use the media engines without choosing a device. */
    int none = HC_NO_DEFAULT_DEVICE;
    if (hc_settings_get()->is_board) atomic_compare_exchange_strong(&hc_default_device, &none, 0);
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_sys_exit(hi_void) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    int users = hc_mpi_users;
    while (users > 0 && !atomic_compare_exchange_weak(&hc_mpi_users, &users, users - 1)) {
    }
    HC_VERIFY(&c.call, users > 0, HC_NOT_INITIALIZED, "hi_mpi_sys_init has not been called");
    return hc_mpi_end(&c);
}

hi_s32 hi_mpi_dvpp_malloc(hi_u32 dev_id, hi_void **dev_ptr, hi_u64 size) {
    (void)dev_id;
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    HC_NOT_NULL(&c.call, dev_ptr);
    const hc_context *context = hc_arg_context(&c.call);
    HC_EXPECT(&c.call, size > 0, "the size is 0");
    return HC_MPI_FINISH(&c, hc_heap_alloc(HC_MEMORY_DEVICE, context->device, size, dev_ptr));
}

hi_s32 hi_mpi_dvpp_free(hi_void *dev_ptr) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    HC_NOT_NULL(&c.call, dev_ptr);
    return HC_MPI_FINISH(&c, hc_heap_free(HC_MEMORY_DEVICE, dev_ptr));
}

static hc_status align_for(const hi_module_type *modules, hi_u32 count,
                           const hi_img_base_info *base, hi_img_align_info *result) {
    hc_picture picture = {.format = (acldvppPixelFormat)base->pixel_format,
                          .width = base->width,
                          .height = base->height};
    HC_TRY(hc_picture_check_sides(&picture));

    hc_alignment widest = HC_USUAL_ALIGNMENT;
    for (hi_u32 i = 0; i < count; i++) {
        HC_REQUIRE((unsigned)modules[i] <= HI_MOD_PNGD, HC_INVALID, "%d is not a module",
                   modules[i]);
        if (modules[i] != HI_MOD_JPEGD && modules[i] != HI_MOD_PNGD) continue;
        hc_alignment own = hc_decoder_alignment(modules[i] == HI_MOD_JPEGD ? HC_JPEG : HC_PNG);
        widest = (hc_alignment){.width = HC_MAX(widest.width, own.width),
                                .height = HC_MAX(widest.height, own.height)};
    }

    hc_picture_align(&picture, widest);
    *result = (hi_img_align_info){.width_stride = picture.width_stride,
                                  .height_stride = picture.height_stride,
                                  .img_buf_size = (hi_u32)hc_picture_needed_size(&picture)};
    return HC_OK;
}

hi_s32 hi_mpi_sys_get_image_align_info(const hi_module_type mod_type[], hi_u32 mod_num,
                                       const hi_img_base_info *base_info,
                                       hi_img_align_info *align_info) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    HC_NOT_NULL(&c.call, mod_type);
    HC_NOT_NULL(&c.call, base_info);
    HC_NOT_NULL(&c.call, align_info);
    return HC_MPI_FINISH(&c, align_for(mod_type, mod_num, base_info, align_info));
}

hi_s32 hi_mpi_sys_set_chn_csc_matrix(hi_mod_id mode, hi_s32 chn, hi_csc_matrix csc_matrix,
                                     hi_csc_coefficient *csc_coefficient) {
    hc_mpi_call c = mode == HI_ID_VPC ? hc_mpi_begin_on(__func__, mode, chn)
                                      : hc_mpi_begin(__func__, HI_ID_SYS);
    HC_VERIFY(&c.call, mode == HI_ID_VPC, HC_UNSUPPORTED,
              "only VPC's channels have a choice of matrix");
    HC_VERIFY(&c.call, (unsigned)csc_matrix <= HI_CSC_MATRIX_BT2020_NARROW && !csc_coefficient,
              HC_UNSUPPORTED, "the matrix is %d, and only the standard ones, 0 to 5, are supported",
              csc_matrix);
    if (hc_call_ok(&c.call)) ((hc_mpi_vpc *)c.channel)->matrix = csc_matrix;
    return hc_mpi_end(&c);
}

/* ---- The kernel's own epoll ---- */

static hc_status checked(int result) {
    HC_REQUIRE(result >= 0, HC_INVALID, "epoll failed: %s", strerror(errno));
    return HC_OK;
}

hi_s32 hi_mpi_sys_create_epoll(hi_s32 size, hi_s32 *epoll_fd) {
    (void)size;
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    HC_NOT_NULL(&c.call, epoll_fd);
    return HC_MPI_FINISH(&c, checked(*epoll_fd = epoll_create1(EPOLL_CLOEXEC)));
}

static hc_status control(int epoll, hi_s32 operation, int descriptor,
                         const hi_dvpp_epoll_event *event) {
    if (operation == HI_DVPP_EPOLL_CTL_DEL)
        return checked(epoll_ctl(epoll, EPOLL_CTL_DEL, descriptor, NULL));

    HC_REQUIRE(operation == HI_DVPP_EPOLL_CTL_ADD || operation == HI_DVPP_EPOLL_CTL_MOD, HC_INVALID,
               "%d is not an operation", operation);
    HC_REQUIRE(event, HC_NULL_ARGUMENT, "the event is NULL");
    HC_REQUIRE(event->events == HI_DVPP_EPOLL_IN, HC_UNSUPPORTED,
               "the events are %#x, and only HI_DVPP_EPOLL_IN is supported", event->events);
    struct epoll_event wanted = {.events = EPOLLIN, .data.ptr = event->data};
    return checked(epoll_ctl(epoll,
                             operation == HI_DVPP_EPOLL_CTL_ADD ? EPOLL_CTL_ADD : EPOLL_CTL_MOD,
                             descriptor, &wanted));
}

hi_s32 hi_mpi_sys_ctl_epoll(hi_s32 epoll_fd, hi_s32 operation, hi_s32 fd,
                            hi_dvpp_epoll_event *event) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    return HC_MPI_FINISH(&c, control(epoll_fd, operation, fd, event));
}

/* Running out of time is no failure, and gives no events. */
static hc_status wait_for_events(int epoll, hi_dvpp_epoll_event *events, int most, int64_t deadline,
                                 hi_s32 *count) {
    *count = 0;
    hc_status status =
        hc_host_wait_poll(&(struct pollfd){.fd = epoll, .events = POLLIN}, 1, deadline);
    if (status == HC_WAIT_TIMEOUT) return HC_OK;
    HC_TRY(status);

    struct epoll_event ready[HC_CHANNEL_NUMBERS];
    int found = epoll_wait(epoll, ready, HC_MIN(most, HC_CHANNEL_NUMBERS), 0);
    HC_TRY(checked(found));
    for (; *count < found; ++*count)
        events[*count] =
            (hi_dvpp_epoll_event){.events = HI_DVPP_EPOLL_IN, .data = ready[*count].data.ptr};
    return HC_OK;
}

hi_s32 hi_mpi_sys_wait_epoll(hi_s32 epoll_fd, hi_dvpp_epoll_event *events, hi_s32 max_events,
                             hi_s32 timeout, hi_s32 *event_num) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    HC_NOT_NULL(&c.call, events);
    HC_NOT_NULL(&c.call, event_num);
    HC_EXPECT(&c.call, epoll_fd >= 0 && max_events > 0,
              "the descriptor is %d, and there is room for %d events", epoll_fd, max_events);
    int64_t deadline = hc_arg_deadline(&c.call, timeout);
    return HC_MPI_FINISH(&c, wait_for_events(epoll_fd, events, max_events, deadline, event_num));
}

hi_s32 hi_mpi_sys_close_epoll(hi_s32 epoll_fd) {
    hc_mpi_call c = hc_mpi_begin(__func__, HI_ID_SYS);
    return HC_MPI_FINISH(&c, checked(close(epoll_fd)));
}
