/* Flags and barriers, between a core's pipes and between cores. */
#pragma once

#include "tensor.h"

HC_CALL void set_flag(pipe_t from, pipe_t to, int32_t id) {
    hc_asc_flag_set(hc_asc_pipe(from), hc_asc_pipe(to), id);
}
HC_CALL void wait_flag(pipe_t from, pipe_t to, int32_t id) {
    hc_asc_flag_wait(hc_asc_pipe(from), hc_asc_pipe(to), id);
}
HC_CALL void pipe_barrier(pipe_t pipe) {
    hc_asc_barrier(hc_asc_pipe(pipe));
}
HC_CALL void ffts_cross_core_sync(pipe_t pipe, uint64_t message) {
    hc_asc_cross_set(message >> 4 & 3, hc_asc_pipe(pipe), message >> 8 & 15);
}
HC_CALL void wait_flag_dev(int32_t id) {
    hc_asc_cross_wait(id);
}

namespace AscendC {

using TEventID = int8_t;

/* The pipe that sets the flag, and the one that waits for it. */
enum class HardEvent : uint8_t {
#define HC_EVENT(from, to) from##_##to = HC_PIPE_##from * 8 + HC_PIPE_##to
#define HC_BOTH_WAYS(a, b) HC_EVENT(a, b), HC_EVENT(b, a)
    HC_BOTH_WAYS(S, V),
    HC_BOTH_WAYS(S, MTE2),
    HC_BOTH_WAYS(S, MTE3),
    HC_BOTH_WAYS(V, MTE2),
    HC_BOTH_WAYS(V, MTE3),
    HC_BOTH_WAYS(MTE2, MTE3),
    HC_BOTH_WAYS(MTE1, MTE2),
    HC_BOTH_WAYS(MTE1, MTE3),
    HC_BOTH_WAYS(MTE1, M),
    HC_BOTH_WAYS(MTE1, V),
    HC_BOTH_WAYS(M, V),
    HC_BOTH_WAYS(M, MTE2),
    HC_BOTH_WAYS(M, FIX),
    HC_BOTH_WAYS(FIX, MTE1),
    HC_BOTH_WAYS(FIX, MTE2),
    HC_BOTH_WAYS(FIX, MTE3),
    HC_EVENT(FIX, S),
    HC_EVENT(M, S),
    HC_EVENT(V, V),
    HC_EVENT(FIX, FIX),
#undef HC_BOTH_WAYS
#undef HC_EVENT
    MAX = 64
};

template <HardEvent Event> HC_CALL void SetFlag(int32_t id) {
    hc_asc_flag_set(hc_asc_pipe(int(Event) / 8), hc_asc_pipe(int(Event) % 8), id);
}
template <HardEvent Event> HC_CALL void WaitFlag(int32_t id) {
    hc_asc_flag_wait(hc_asc_pipe(int(Event) / 8), hc_asc_pipe(int(Event) % 8), id);
}
template <pipe_t Pipe> HC_CALL void PipeBarrier() {
    hc_asc_barrier(hc_asc_pipe(Pipe));
}

template <pipe_t From, pipe_t To> struct TQueSync {
    HC_CALL void SetFlag(TEventID id) {
        set_flag(From, To, id);
    }
    HC_CALL void WaitFlag(TEventID id) {
        wait_flag(From, To, id);
    }
};

/* The forms that take workspaces have no need of them. */
template <bool IsVectorOnly = true> HC_CALL void SyncAll() {
    hc_asc_sync_all(!IsVectorOnly, 0);
}
template <bool IsVectorOnly = true>
HC_CALL void SyncAll(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &,
                     int32_t cores = 0) {
    hc_asc_sync_all(!IsVectorOnly, cores);
}
template <bool IsVectorOnly = true>
HC_CALL void IBSet(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t block,
                   int32_t id) {
    hc_asc_block_set(block, id);
}
template <bool IsVectorOnly = true>
HC_CALL void IBWait(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t block,
                    int32_t id) {
    hc_asc_block_wait(block, id);
}

template <uint8_t Mode, pipe_t Pipe> HC_CALL void CrossCoreSetFlag(uint16_t id) {
    hc_asc_cross_set(Mode, hc_asc_pipe(Pipe), id);
}
template <uint8_t Mode = 0, pipe_t Pipe = PIPE_S> HC_CALL void CrossCoreWaitFlag(uint16_t id) {
    hc_asc_cross_wait(id);
}

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

/* Memory is always coherent here. Kernels call this in loops that wait for another core. */
template <class T, CacheLine, DcciDst = DcciDst::CACHELINE_ALL>
HC_CALL void DataCacheCleanAndInvalid(const BaseTensor<T> &) {
    hc_asc_poll();
}

} // namespace AscendC
