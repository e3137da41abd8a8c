// Counts the rows that a fit serves, and compares them with its summary.
#pragma once

#include <atomic>
#include <mutex>
#include <tuple>

#include "drift/distance.h"

namespace pfnrt {

// Of one column, or of the answers. Shares are of all the rows.
struct Drift {
  std::optional<uint32_t> column = {};  // none for the answers
  uint64_t rows = 0;
  double distance = 0, recent_distance = 0;
  bool moved = false;

  PlaceCounts counts = {};
  double gaps = 0, training_gaps = 0, out_of_range = 0, unseen = 0;

  uint32_t output = 0;  // of more than two classes, the one that has moved most
  double mean = NAN, training_mean = NAN;
};

// Safe for many callers, who count in separate tallies so that none waits for another.
//
// A long sound history would hide a sudden fault, so the latest window is judged by itself too. A
// window is the whole calls that first add up to kWindowRows.
class Monitor {
 public:
  static constexpr uint64_t kWindowRows = 64;
  static constexpr double kMovedDistance = 0.25, kMovedRecentDistance = 0.5;

  // The schema and the summary must outlive it. `positive` is the class reported if there are two.
  Monitor(const Schema& schema, const Summary& summary, uint32_t positive);

  // features: rows × the schema's width. Each row's answers begin `stride` after the last's.
  template <class Answer>
  void count(const double* features, size_t rows, const Answer* answers, size_t stride);
  void end_call();

  // Each column in use, and then the answers.
  std::vector<Drift> report(bool with_recent = true);
  // Those that have moved, each only once, with the figures of the rows that show it.
  std::vector<Drift> take_alarms();
  void reset();

  // Rows, their counts by column in use, and the sums of their scaled answers.
  using Counts = std::tuple<uint64_t, std::vector<PlaceCounts>, std::vector<double>>;
  // Of all the rows and of the latest window, for a monitor of the same fit in another process.
  std::pair<Counts, Counts> counts();
  // The other's latest window, if it has one, becomes this one's.
  void add_counts(const Counts& all, const Counts& recent);

 private:
  struct Tally {
    void add(const Tally& other);

    uint64_t rows = 0;
    std::vector<PlaceCounts> counts;  // by column in use
    std::vector<double> sums;         // of the scaled answers
  };

  // On cache lines of its own. Its lock is a flag: a mutex would cost as much as counting a row.
  struct alignas(128) Shard {
    bool try_lock() { return !is_taken.test_and_set(std::memory_order_acquire); }
    void lock();
    void unlock() { is_taken.clear(std::memory_order_release); }

    std::atomic_flag is_taken;
    Tally tally;
    // Features of the tally's latest rows. Binning many at once finds each column's cuts in cache.
    std::vector<double> unbinned;
  };

  Shard& lock_a_shard();
  void bin(std::span<const double> features, Tally& tally) const;
  const Tally& binned(Shard& shard) const;
  Tally total();                                          // the caller holds the mutex
  Drift compare(const Tally& tally, size_t place) const;  // the last place is the answers'

  const Schema& schema_;
  const Summary& summary_;
  const uint32_t positive_;
  std::vector<Shard> shards_;  // the open window
  std::atomic<bool> window_is_full_ = false, window_is_unjudged_ = false;
  const Tally empty_;  // assigning it allocates nothing

  std::mutex mutex_;                         // for the rest
  Tally recent_ = empty_, closed_ = empty_;  // the latest closed window, and all of them
  uint64_t rows_judged_ = 0;
  std::vector<bool> has_alarmed_;
};

}  // namespace pfnrt
