/* Ways for threads to order themselves. usage: host_threads NAME early|late [wrong]
 *
 * The other thread does its part before this one looks, or after. With "wrong", nothing orders
 * them. */
#include <omp.h>
#include <unistd.h>

#include <atomic>
#include <barrier>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <future>
#include <latch>
#include <map>
#include <string>
#include <thread>

#include "acl/acl.h"

namespace {

constexpr size_t SIZE = 4096;
aclrtContext context;
aclrtStream first, second;
char *device;
volatile char *pinned;
bool is_early, is_wrong;

void ok(int code) {
    if (code != 0) std::fprintf(stderr, "%s\n", aclGetRecentErrMsg()), std::exit(3);
}

void fill(aclrtStream stream) {
    ok(aclrtSetCurrentContext(context));
    ok(aclrtMemsetAsync(device, SIZE, 1, SIZE, stream));
    ok(aclrtSynchronizeStream(stream));
}

void copy(aclrtMemcpyKind kind) {
    bool uploads = kind == ACL_MEMCPY_HOST_TO_DEVICE;
    char *host = const_cast<char *>(pinned);
    ok(aclrtMemcpyAsync(uploads ? device : host, SIZE, uploads ? host : device, SIZE, kind, first));
}

/* Plain stores and sleeps, which the checker does not take for order. */
std::atomic<bool> has_finished;

void await_early_thread() {
    while (is_early && !has_finished.load(std::memory_order_relaxed)) usleep(1000);
}

template <class Work> std::jthread start(Work work) {
    return std::jthread([work] {
        if (!is_early) usleep(20000);
        work();
        has_finished.store(true, std::memory_order_relaxed);
    });
}

/* The signal and the wait are both left out of the wrong twin. */
template <class Signal, class Wait> void hand_over(Signal signal, Wait wait) {
    std::jthread thread = start([&] {
        fill(first);
        if (!is_wrong) signal();
    });
    await_early_thread();
    if (!is_wrong) wait();
    fill(second);
}

void future() {
    std::promise<void> promise;
    std::future<void> result = promise.get_future();
    hand_over([&] { promise.set_value(); }, [&] { result.get(); });
}

void latch() {
    std::latch done(2);
    done.count_down();
    hand_over([&] { done.count_down(); }, [&] { done.wait(); });
}

void barrier() {
    std::barrier both(2);
    hand_over([&] { (void)both.arrive(); }, [&] { both.arrive_and_wait(); });
}

void atomic_wait() {
    std::atomic<int> word{0};
    hand_over([&] { word = 1, word.notify_one(); }, [&] { word.wait(0); });
}

void through_a_pipe() {
    int ends[2];
    char byte = 0;
    ok(pipe(ends));
    hand_over([&] { ok(write(ends[1], "!", 1) != 1); }, [&] { ok(read(ends[0], &byte, 1) != 1); });
}

void local_static() {
    auto once = [] { [[maybe_unused]] static int done = (fill(first), 1); };
    std::jthread thread = start([&] {
        if (is_wrong)
            fill(first);
        else
            once();
        [[maybe_unused]] static std::string unrelated("a static that waits for nothing");
    });
    await_early_thread();
    if (!is_wrong) once();
    fill(second);
}

void openmp_region() {
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++) {
        if (i == 1) fill(first);
        if (i == 0 && is_wrong) fill(second);
    }
    fill(second);
}

void openmp_barrier() {
#pragma omp parallel num_threads(2)
    {
        if (omp_get_thread_num() == is_early) fill(first);
        if (!is_wrong) {
#pragma omp barrier
        }
        if (omp_get_thread_num() != is_early) fill(second);
    }
}

void openmp_critical() {
#pragma omp parallel for num_threads(2) schedule(static, 1)
    for (int i = 0; i < 2; i++) {
        if (is_wrong) fill(i ? first : second);
#pragma omp critical
        fill(i ? first : second);
    }
}

template <class Work> void upload_after(Work work) {
    std::jthread thread = start(work);
    await_early_thread();
    if (!is_wrong) thread.join();
    copy(ACL_MEMCPY_HOST_TO_DEVICE);
    ok(aclrtSynchronizeStream(first));
}

void host_memset() {
    upload_after([] { std::memset(const_cast<char *>(pinned), 3, SIZE); });
}

void host_stores() {
    upload_after([] {
        for (size_t i = 0; i < SIZE; i++) pinned[i] = 3;
    });
}

template <class Use> void use_after_another_has_waited(Use use) {
    copy(ACL_MEMCPY_DEVICE_TO_HOST);
    std::jthread thread = start([] {
        ok(aclrtSetCurrentContext(context));
        ok(aclrtSynchronizeStream(first));
        (void)pinned[1];
    });
    await_early_thread();
    if (!is_wrong) thread.join();
    use();
}

void host_read() {
    use_after_another_has_waited([] { (void)pinned[0]; });
}

void freeing() {
    use_after_another_has_waited([] { ok(aclrtFree(device)); });
}

} // namespace

int main(int count, char **words) {
    const std::map<std::string, void (*)()> ways = {
        {"future", future},
        {"latch", latch},
        {"barrier", barrier},
        {"atomic_wait", atomic_wait},
        {"pipe", through_a_pipe},
        {"local_static", local_static},
        {"openmp_region", openmp_region},
        {"openmp_barrier", openmp_barrier},
        {"openmp_critical", openmp_critical},
        {"host_memset", host_memset},
        {"host_stores", host_stores},
        {"host_read", host_read},
        {"freeing", freeing},
    };
    is_early = std::strcmp(words[2], "early") == 0;
    is_wrong = count > 3;

    ok(aclrtSetDevice(0));
    ok(aclrtGetCurrentContext(&context));
    ok(aclrtCreateStream(&first));
    ok(aclrtCreateStream(&second));
    ok(aclrtMalloc(reinterpret_cast<void **>(&device), SIZE, ACL_MEM_MALLOC_HUGE_FIRST));
    ok(aclrtMallocHost(reinterpret_cast<void **>(const_cast<char **>(&pinned)), SIZE));
    fill(first);
    ways.at(words[1])();
    return 0;
}
