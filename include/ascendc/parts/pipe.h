/* TPipe, which hands out local memory, and the buffers and queues that it fills. */
#pragma once

#include "sync.h"

namespace hostcann {

struct Transfer {
    hc_asc_pipe producer, consumer;
    AscendC::TPosition position; /* of the buffer */
};

constexpr Transfer transfer_between(AscendC::TPosition from, AscendC::TPosition to) {
    using P = AscendC::TPosition;
    hc_asc_memory source = memory_of(from), target = memory_of(to);
    if (from == P::VECIN && (to == P::VECOUT || to == P::GM))
        return {HC_PIPE_MTE2, HC_PIPE_MTE3, from};
    if (from == P::VECOUT && to == P::VECIN) return {HC_PIPE_MTE3, HC_PIPE_MTE2, from};
    if (source == HC_GM) return {HC_PIPE_MTE2, target == HC_UB ? HC_PIPE_V : HC_PIPE_MTE1, to};
    if (source == HC_L0C) return {HC_PIPE_M, HC_PIPE_FIX, from};
    if (source == HC_L1) return {HC_PIPE_MTE1, HC_PIPE_M, to};
    if (target == HC_GM) return {HC_PIPE_V, HC_PIPE_MTE3, from};
    if (target == HC_L1) return {HC_PIPE_MTE3, HC_PIPE_MTE1, to};
    return {HC_PIPE_V, HC_PIPE_V, to};
}

/* Where the data of a queue at this position comes from, and where it goes. */
constexpr AscendC::TPosition source_of(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    if (position == P::A2 || position == P::B2 || position == P::C2) return P::A1;
    return position == P::VECIN || memory_of(position) == HC_L1 ? P::GM : position;
}

constexpr AscendC::TPosition target_of(AscendC::TPosition position) {
    using P = AscendC::TPosition;
    return position == P::VECOUT || position == P::CO1 || position == P::CO2 ? P::GM : position;
}

template <class T>
HC_CALL AscendC::LocalTensor<T> local(hc_asc_tensor address, AscendC::TPosition at) {
    address.logicPos = uint8_t(at);
    return AscendC::LocalTensor<T>(address);
}

} // namespace hostcann

namespace AscendC {

template <TPosition From, TPosition To, int32_t Depth, auto Configuration = 0> struct TQueBind {
    static constexpr hostcann::Transfer transfer = hostcann::transfer_between(From, To);
    hc_asc_queue queue_ = {0, 0, 0, Depth, 0, 0, 0};

    template <class T> HC_CALL LocalTensor<T> AllocTensor() {
        return hostcann::local<T>(hc_asc_queue_alloc(&queue_, transfer.producer),
                                  transfer.position);
    }
    template <class T> HC_CALL void AllocTensor(LocalTensor<T> &tensor) {
        tensor = AllocTensor<T>();
    }
    template <class T> HC_CALL void FreeTensor(const LocalTensor<T> &tensor) {
        hc_asc_queue_free(&tensor.address_, transfer.consumer);
    }

    template <class T> HC_CALL bool EnQue(const LocalTensor<T> &tensor) {
        return EnQue<From, To>(tensor);
    }
    template <TPosition Source, TPosition Target, class T>
    HC_CALL bool EnQue(const LocalTensor<T> &tensor) {
        constexpr hc_asc_pipe producer = hostcann::transfer_between(Source, Target).producer;
        hc_asc_queue_push(&queue_, &tensor.address_, producer);
        return true;
    }
    template <class T> HC_CALL LocalTensor<T> DeQue() {
        return DeQue<From, To, T>();
    }
    template <class T> HC_CALL void DeQue(LocalTensor<T> &tensor) {
        tensor = DeQue<From, To, T>();
    }
    template <TPosition Source, TPosition Target, class T> HC_CALL LocalTensor<T> DeQue() {
        constexpr hc_asc_pipe consumer = hostcann::transfer_between(Source, Target).consumer;
        return hostcann::local<T>(hc_asc_queue_pop(&queue_, consumer), transfer.position);
    }

    bool HasTensorInQue() const {
        return queue_.queued_count > 0;
    }
    int32_t GetTensorCountInQue() const {
        return int32_t(queue_.queued_count);
    }
    bool VacantInQue() const {
        return queue_.queued_count < Depth;
    }
    bool HasIdleBuffer() const {
        return hc_asc_queue_idle_count(&queue_) > 0;
    }
    /* Queues take none of the kernel's event ids here. */
    void FreeAllEvent() {}
};

template <TPosition Position, int32_t Depth, auto Configuration = 0>
struct TQue
    : TQueBind<hostcann::source_of(Position), hostcann::target_of(Position), Depth, Configuration> {
};

template <TPosition From, int32_t Depth = 1, auto Configuration = 0>
using TSCM = TQueBind<From, TPosition::TSCM, Depth, Configuration>;

template <TPosition Position = TPosition::LCM> struct TBuf {
    TBuffAddr address_ = {};

    template <class T> HC_CALL LocalTensor<T> Get() const {
        return hostcann::local<T>(address_, Position);
    }
    template <class T> HC_CALL LocalTensor<T> Get(uint32_t count) const {
        return GetWithOffset<T>(count, 0);
    }
    template <class T> HC_CALL LocalTensor<T> GetWithOffset(uint32_t count, uint32_t bytes) const {
        LocalTensor<T> tensor = Get<T>();
        tensor.address_.bufferAddr += bytes;
        tensor.SetSize(count);
        return tensor;
    }
    /* A plain buffer is never lent, so these do nothing. */
    template <class T> HC_CALL LocalTensor<T> AllocTensor() const {
        return Get<T>();
    }
    template <class T> HC_CALL void FreeTensor(const LocalTensor<T> &) const {}
};

/* What TPipe and TBufPool share. */
struct BufferSpace {
    hc_asc_space start_ = {}, space_ = {};

    template <TPosition From, TPosition To, int32_t Depth, auto Configuration>
    HC_CALL bool InitBuffer(TQueBind<From, To, Depth, Configuration> &queue, uint8_t count,
                            uint32_t bytes) {
        constexpr hc_asc_memory memory =
            hostcann::memory_of(hostcann::transfer_between(From, To).position);
        hc_asc_queue_create(&queue.queue_, &space_, memory, count, bytes);
        return true;
    }
    template <TPosition Position> HC_CALL bool InitBuffer(TBuf<Position> &buffer, uint32_t bytes) {
        constexpr hc_asc_memory memory = hostcann::memory_of(Position);
        buffer.address_ = hc_asc_buffer_create(&space_, memory, bytes);
        return true;
    }

    template <class Pool> HC_CALL bool InitBufPool(Pool &pool, uint32_t bytes) {
        pool.start_ = space_;
        pool.start_.end = hc_asc_buffer_create(&space_, Pool::memory, bytes).bufferAddr + bytes;
        pool.space_ = pool.start_;
        return true;
    }
    template <class Pool, class Other>
    HC_CALL bool InitBufPool(Pool &pool, uint32_t bytes, Other &shared) {
        pool.start_ = shared.start_;
        pool.start_.end = pool.start_.next[Pool::memory] + bytes;
        pool.space_ = pool.start_;
        return true;
    }

    HC_CALL void Reset() {
        hc_asc_barrier(HC_PIPE_ALL);
        space_ = start_;
    }
};

template <TPosition Position, uint32_t BufferCount = 4> struct TBufPool : BufferSpace {
    static constexpr hc_asc_memory memory = hostcann::memory_of(Position);
};

class TPipe : public BufferSpace {
  public:
    TPipe() {
        if (hc_asc_is_on_core()) Init();
    }
    HC_CALL ~TPipe() {
        if (hc_asc_is_on_core()) Reset();
    }
    void Init() {
        hc_asc_state_get()->pipe = this;
    }
    HC_CALL void Destroy() {
        Reset();
    }

    /* Past the last id, the flag's own call fails. */
    TEventID FetchEventID(HardEvent event) const {
        return TEventID(__builtin_ctz(~unsigned(taken_[int(event)])));
    }
    template <HardEvent Event> TEventID FetchEventID() const {
        return FetchEventID(Event);
    }
    template <HardEvent Event> TEventID AllocEventID() {
        TEventID id = FetchEventID(Event);
        taken_[int(Event)] |= uint8_t(1 << id);
        return id;
    }
    template <HardEvent Event> void ReleaseEventID(TEventID id) {
        taken_[int(Event)] &= uint8_t(~(1 << (id & 15)));
    }

  private:
    uint8_t taken_[int(HardEvent::MAX)] = {};
};

enum class Hardware { GM, UB, L1, L0A, L0B, L0C };

template <Hardware Memory = Hardware::UB> class LocalMemAllocator {
  public:
    template <TPosition Position, class T> HC_CALL LocalTensor<T> Alloc(uint32_t count) {
        constexpr hc_asc_memory memory = hostcann::memory_of(Position);
        return hostcann::local<T>(hc_asc_buffer_create(&space_, memory, count * sizeof(T)),
                                  Position);
    }
    template <TPosition Position, class T, uint32_t Count> HC_CALL LocalTensor<T> Alloc() {
        return Alloc<Position, T>(Count);
    }
    template <class T> HC_CALL LocalTensor<T> Alloc(uint32_t count) {
        static_assert(Memory == Hardware::UB, "name the position");
        return Alloc<TPosition::VECCALC, T>(count);
    }
    template <class T, uint32_t Count> HC_CALL LocalTensor<T> Alloc() {
        return Alloc<T>(Count);
    }

  private:
    hc_asc_space space_ = {};
};

} // namespace AscendC

HC_CALL AscendC::TPipe *GetTPipePtr() {
    return static_cast<AscendC::TPipe *>(hc_asc_state_get()->pipe);
}

namespace AscendC {
using ::GetTPipePtr;
}
