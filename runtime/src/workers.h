// Parallel loops on one process-wide pool of threads.
#pragma once

#include <cstddef>

namespace pfnrt {

// The CPUs that this process may run on.
size_t available_threads();

class Workers {
 public:
  // Called between tasks. It may throw, to abandon the loop.
  using Poll = void (*)();

  // No more threads than available_threads() are used; 0 asks for all of them.
  explicit Workers(size_t threads = 0, Poll poll = nullptr);

  size_t threads() const { return threads_; }

  // Calls task(0) to task(count - 1), and rethrows the first exception. While the pool is busy, a
  // nested loop or another caller's runs on its own thread. Allocates nothing once the pool has
  // grown.
  template <class Task>
  void for_each(size_t count, const Task& task) const {
    run(count, &task, [](const void* state, size_t i) { (*static_cast<const Task*>(state))(i); });
  }

  // Calls task(first, size) on near-equal ranges of at most `most`, all but the last being
  // multiples of `grain`.
  template <class Task>
  void for_ranges(size_t count, size_t grain, size_t most, const Task& task) const {
    const size_t grains = (count + grain - 1) / grain;
    size_t ranges = (grains + most / grain - 1) / (most / grain);
    ranges = (ranges + threads_ - 1) / threads_ * threads_;
    if (ranges > grains) ranges = grains;
    for_each(ranges, [&](size_t i) {
      const size_t first = grains * i / ranges * grain, end = grains * (i + 1) / ranges * grain;
      task(first, (end < count ? end : count) - first);
    });
  }

  static const Workers& serial();

 private:
  void run(size_t count, const void* state, void (*call)(const void*, size_t)) const;

  size_t threads_;
  Poll poll_;
};

}  // namespace pfnrt
