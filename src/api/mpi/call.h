/* What version 2's entry points share. Its calls name a channel by a number, and have codes of
 * their own. aclGetRecentErrMsg gives their messages too. */
#pragma once

#include "acl/dvpp/hi_dvpp.h"
#include "api/call.h"
#include "media/channel.h"

typedef struct hc_mpi_call {
    hc_call call;
    hi_mod_id module;
    bool has_bad_number;
    hc_media_channel *channel; /* with a reference, if the call names one */
} hc_mpi_call;

hc_mpi_call hc_mpi_begin(const char *name, hi_mod_id module);
/* Finds the module's channel too. */
hc_mpi_call hc_mpi_begin_on(const char *name, hi_mod_id module, hi_s32 number);
hi_s32 hc_mpi_end(hc_mpi_call *c);

#define HC_MPI_FINISH(c, expression) (HC_STEP(&(c)->call, expression), hc_mpi_end(c))
#define HC_MPI_FINISH_WITH(c, pointer, value)                                                      \
    (HC_NOT_NULL(&(c)->call, pointer) == HC_OK ? (void)(*(pointer) = (value)) : (void)0,           \
     hc_mpi_end(c))

/* Leaves the new channel as the call's. The module decides its kind, and the settings' number may
 * be HC_ANY_NUMBER only if `chooses_number`. */
void hc_mpi_open_channel(hc_mpi_call *c, hc_channel_settings settings, bool chooses_number,
                         size_t size);
hi_s32 hc_mpi_destroy_channel(const char *name, hi_mod_id module, hi_s32 number);

/* Between hi_mpi_sys_init and hi_mpi_sys_exit this is not 0. */
extern atomic_int hc_mpi_users;

hc_status hc_mpi_codec(hi_payload_type type, hc_codec *codec);
hc_picture hc_mpi_picture(const hi_pic_info *info);

/* The object behind a VPC channel. */
typedef struct hc_mpi_vpc {
    hc_media_channel channel;
    _Atomic hi_csc_matrix matrix;
} hc_mpi_vpc;
