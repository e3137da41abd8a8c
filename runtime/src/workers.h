// Parallel loops on one process-wide pool of threads.
#pragma once

#include <cstddef>

namespace pfnrt {

// Takes the place of OMP_NUM_THREADS for the whole process, Workers that exist included. 0 undoes
// it.
void set_default_threads(size_t threads);

class Workers {
 public:
  // Called between tasks. It may throw, to abandon the loop.
  using Poll = void (*)();

  // Never more threads than available_cpus(). 0 asks for the default: OMP_NUM_THREADS, or them all.
  explicit Workers(size_t threads = 0, Poll poll = nullptr);

  // A default count may change between two calls.
  size_t threads() const;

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
    const size_t grains = (count + grain - 1) / grain, sharing = threads();
    size_t ranges = (grains + most / grain - 1) / (most / grain);
    ranges = (ranges + sharing - 1) / sharing * sharing;
    if (ranges > grains) ranges = grains;
    for_each(ranges, [&](size_t i) {
      const size_t first = grains * i / ranges * grain, end = grains * (i + 1) / ranges * grain;
      task(first, (end < count ? end : count) - first);
    });
  }

  static const Workers& serial();

 private:
  void run(size_t count, const void* state, void (*call)(const void*, size_t)) const;

  size_t cpus_, threads_;
  bool is_default_;
  Poll poll_;
};

}  // namespace pfnrt
