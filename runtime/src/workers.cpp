#include "workers.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>

#include "cpu_limits.h"

#if defined(_WIN32)
#include <windows.h>
#else
#include <pthread.h>
#endif

namespace pfnrt {
namespace {

struct Loop {
  size_t count;
  const void* state;
  void (*call)(const void*, size_t);
  std::atomic<size_t> next = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr error = nullptr;

  void work(Workers::Poll poll) noexcept {
    try {
      for (size_t i; !failed && (i = next++) < count;) {
        if (poll) poll();
        call(state, i);
      }
    } catch (...) {
      if (!failed.exchange(true)) error = std::current_exception();
    }
  }
};

// One query is many short loops, and waking a thread takes longer than most of them. So threads
// watch for this long before they sleep.
template <class Ready>
void linger(Ready ready) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!ready() && std::chrono::steady_clock::now() < end) std::this_thread::yield();
}

thread_local bool is_helper = false;

class Pool {
 public:
  // False if another loop has the pool.
  bool try_run(Loop& loop, size_t helpers, Workers::Poll poll) {
    std::unique_lock lock(mutex_);
    if (busy_) return false;
    for (; helpers_ < helpers; ++helpers_) std::thread([this] { serve(); }).detach();
    busy_ = true;
    loop_ = &loop;
    seats_ = helpers;
    lock.unlock();
    for (size_t i = 0; i < helpers; ++i) offered_.notify_one();

    loop.work(poll);
    lock.lock();
    seats_ = 0;  // nobody waits for a helper that has not arrived
    lock.unlock();
    linger([this] { return working_ == 0; });
    lock.lock();
    finished_.wait(lock, [this] { return working_ == 0; });
    busy_ = false;
    return true;
  }

 private:
  void serve() {
    is_helper = true;
    while (true) {
      linger([this] { return seats_ > 0; });
      std::unique_lock lock(mutex_);
      offered_.wait(lock, [this] { return seats_ > 0; });
      --seats_;
      ++working_;
      Loop& loop = *loop_;
      lock.unlock();
      loop.work(nullptr);
      lock.lock();
      seats_ = 0;  // no task is left
      if (--working_ == 0) finished_.notify_one();
    }
  }

  std::mutex mutex_;  // guards every write; the atomics are also read without it, by linger
  std::condition_variable offered_, finished_;
  std::atomic<size_t> seats_ = 0, working_ = 0;
  size_t helpers_ = 0;
  bool busy_ = false;
  Loop* loop_ = nullptr;
};

// Never destroyed, as its threads outlive main. A forked child has none of them, and starts afresh.
Pool& pool() {
  static Pool* current = [] {
#if defined(_WIN32)  // the threads also outlive FreeLibrary, so their code must stay mapped
    HMODULE library;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS,
                       reinterpret_cast<LPCWSTR>(&current), &library);
#else
    pthread_atfork(nullptr, nullptr, [] { current = new Pool; });
#endif
    return new Pool;
  }();
  return *current;
}

std::atomic<size_t> default_threads = 0;

size_t at_most(size_t cpus, size_t wanted) { return wanted == 0 ? cpus : std::min(cpus, wanted); }

}  // namespace

void set_default_threads(size_t threads) {
  // threadpoolctl ends a limit by setting the count that it found.
  const bool is_restored = threads == at_most(available_cpus(), environment_threads());
  default_threads = is_restored ? 0 : threads;
}

Workers::Workers(size_t threads, Poll poll)
    : cpus_(threads == 1 ? 1 : available_cpus()),
      threads_(at_most(cpus_, threads == 0 ? environment_threads() : threads)),
      is_default_(threads == 0),
      poll_(poll) {}

size_t Workers::threads() const {
  const size_t chosen = is_default_ ? default_threads.load(std::memory_order_relaxed) : 0;
  return chosen == 0 ? threads_ : std::min(cpus_, chosen);
}

const Workers& Workers::serial() {
  static const Workers one(1);
  return one;
}

void Workers::run(size_t count, const void* state, void (*call)(const void*, size_t)) const {
  if (count == 1) return call(state, 0);
  Loop loop{count, state, call};
  const size_t sharing = std::min(threads(), count);
  const Poll poll = is_helper ? nullptr : poll_;
  if (sharing <= 1 || !pool().try_run(loop, sharing - 1, poll)) loop.work(poll);
  if (loop.error) std::rethrow_exception(loop.error);
}

}  // namespace pfnrt
