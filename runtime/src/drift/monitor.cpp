#include "drift/monitor.h"

#include <thread>

#include "cpu_limits.h"

namespace pfnrt {
namespace {

constexpr size_t kMostShards = 32, kMostShardBytes = 1 << 20;  // for all shards together
constexpr size_t kMostUnbinnedCells = 2048;                    // in a shard
constexpr uint64_t kJudgedEvery = 8;  // the whole history, when it has grown by such a part

size_t shard_count(const Summary& summary) {
  const size_t affordable = kMostShardBytes / (sizeof(PlaceCounts) * (summary.columns.size() + 1));
  return std::max<size_t>(std::min({available_cpus() + 1, kMostShards, affordable}), 2);
}

Drift of_column(const Schema& schema, const Summary& summary, const ColumnSummary& column,
                const PlaceCounts& counts, uint64_t rows) {
  const bool is_date = schema.columns()[column.column].kind == ColumnKind::date;
  Drift drift{column.column, rows, column_distance(summary, column, is_date, counts)};
  const double each = 1 / double(std::max<uint64_t>(rows, 1));
  drift.counts = counts;
  drift.gaps = each * double(counts[kGapPlace]);
  drift.training_gaps = double(column.counts[kGapPlace]) / summary.rows;
  drift.unseen = each * double(counts[kUnseenPlace]);
  if (!column.cuts.empty())
    drift.out_of_range = each * double(counts[0] + counts[column.cuts.size()]);
  return drift;
}

Drift of_answers(const Summary& summary, uint32_t output, double sum, uint64_t rows) {
  const AnswerSummary& answers = summary.answers;
  Drift drift{{}, rows, answer_distance(summary, output, sum, rows)};
  drift.output = output;
  if (rows > 0) drift.mean = std::lerp(answers.low, answers.high, sum / double(rows));
  drift.training_mean = std::lerp(answers.low, answers.high, answers.means[output]);
  return drift;
}

}  // namespace

void Monitor::Tally::add(const Tally& other) {
  rows += other.rows;
  for (size_t j = 0; j < counts.size(); ++j)
    for (size_t place = 0; place < kPlaces; ++place) counts[j][place] += other.counts[j][place];
  for (size_t k = 0; k < sums.size(); ++k) sums[k] += other.sums[k];
}

Monitor::Monitor(const Schema& schema, const Summary& summary, uint32_t positive)
    : schema_(schema),
      summary_(summary),
      positive_(positive),
      shards_(shard_count(summary)),
      empty_{0, std::vector<PlaceCounts>(summary.columns.size()),
             std::vector<double>(summary.answers.means.size())},
      has_alarmed_(summary.columns.size() + 1) {
  for (Shard& shard : shards_) {
    shard.tally = empty_;
    shard.unbinned.reserve(std::min<size_t>(kWindowRows * schema.width(), kMostUnbinnedCells));
  }
}

void Monitor::Shard::lock() {
  while (!try_lock()) std::this_thread::yield();
}

// A thread keeps to one shard until it finds that taken. So callers that never meet share the
// first, and fill a window as one caller would.
Monitor::Shard& Monitor::lock_a_shard() {
  thread_local size_t usual = 0;
  for (;; std::this_thread::yield())
    for (size_t tried = 0; tried < shards_.size(); ++tried, ++usual) {
      if (usual >= shards_.size()) usual = 0;
      if (shards_[usual].try_lock()) return shards_[usual];
    }
}

void Monitor::bin(std::span<const double> features, Tally& tally) const {
  if (features.empty()) return;
  const size_t width = schema_.width(), rows = features.size() / width;
  PlaceCounts* counts = tally.counts.data();
  for (const ColumnSummary& column : summary_.columns)
    column.count(&features[column.column], rows, width, *counts++);
}

const Monitor::Tally& Monitor::binned(Shard& shard) const {
  bin(shard.unbinned, shard.tally);
  shard.unbinned.clear();
  return shard.tally;
}

template <class Answer>
void Monitor::count(const double* features, size_t rows, const Answer* answers, size_t stride) {
  Shard& shard = lock_a_shard();
  const std::lock_guard lock(shard, std::adopt_lock);
  Tally& tally = shard.tally;
  const size_t cells = rows * schema_.width();
  if (shard.unbinned.size() + cells <= shard.unbinned.capacity()) {
    shard.unbinned.insert(shard.unbinned.end(), features, features + cells);
  } else {
    binned(shard);
    bin({features, cells}, tally);
  }
  for (size_t i = 0; i < rows; ++i, answers += stride)
    for (size_t k = 0; k < tally.sums.size(); ++k)
      tally.sums[k] += summary_.answers.scaled(answers[k]);
  tally.rows += rows;
  if (tally.rows >= kWindowRows) window_is_full_.store(true, std::memory_order_relaxed);
}

template void Monitor::count(const double*, size_t, const float*, size_t);
template void Monitor::count(const double*, size_t, const double*, size_t);

void Monitor::end_call() {
  if (!window_is_full_.load(std::memory_order_relaxed)) return;
  const std::unique_lock lock(mutex_, std::try_to_lock);  // or a later call closes the window
  if (!lock || !window_is_full_.exchange(false)) return;
  recent_ = empty_;
  for (Shard& shard : shards_) {
    const std::unique_lock shard_lock(shard, std::try_to_lock);
    if (!shard_lock || shard.tally.rows == 0) continue;
    recent_.add(binned(shard));
    shard.tally = empty_;
  }
  closed_.add(recent_);
  window_is_unjudged_ = true;
}

Drift Monitor::compare(const Tally& tally, size_t place) const {
  if (place < summary_.columns.size())
    return of_column(schema_, summary_, summary_.columns[place], tally.counts[place], tally.rows);
  Drift furthest = of_answers(summary_, positive_, tally.sums[positive_], tally.rows);
  if (tally.sums.size() <= 2) return furthest;
  for (uint32_t output = 0; output < tally.sums.size(); ++output) {
    const Drift drift = of_answers(summary_, output, tally.sums[output], tally.rows);
    if (drift.distance > furthest.distance) furthest = drift;
  }
  return furthest;
}

Monitor::Tally Monitor::total() {
  Tally all = closed_;
  for (Shard& shard : shards_) {
    const std::lock_guard shard_lock(shard);
    all.add(binned(shard));
  }
  return all;
}

std::vector<Drift> Monitor::report(bool with_recent) {
  const std::lock_guard lock(mutex_);
  const Tally all = total();
  std::vector<Drift> drifts;
  for (size_t place = 0; place < has_alarmed_.size(); ++place) {
    Drift drift = compare(all, place);
    if (with_recent) drift.recent_distance = compare(recent_, place).distance;
    drift.moved = drift.distance > kMovedDistance || drift.recent_distance > kMovedRecentDistance;
    drifts.push_back(drift);
  }
  return drifts;
}

std::vector<Drift> Monitor::take_alarms() {
  std::vector<Drift> alarms;
  if (!window_is_unjudged_.load(std::memory_order_relaxed)) return alarms;
  const std::lock_guard lock(mutex_);
  window_is_unjudged_ = false;
  const bool judges_all = closed_.rows >= rows_judged_ + rows_judged_ / kJudgedEvery;
  if (judges_all) rows_judged_ = closed_.rows;
  for (size_t place = 0; place < has_alarmed_.size(); ++place) {
    if (has_alarmed_[place]) continue;
    Drift drift = compare(recent_, place);
    drift.moved = drift.distance > kMovedRecentDistance;
    if (!drift.moved && judges_all) {
      drift = compare(closed_, place);
      drift.moved = drift.distance > kMovedDistance;
    }
    if (drift.moved) alarms.push_back(drift);
    has_alarmed_[place] = drift.moved;
  }
  return alarms;
}

void Monitor::reset() {
  const std::lock_guard lock(mutex_);
  for (Shard& shard : shards_) {
    const std::lock_guard shard_lock(shard);
    shard.tally = empty_;
    shard.unbinned.clear();
  }
  recent_ = closed_ = empty_;
  rows_judged_ = 0;
  has_alarmed_.assign(has_alarmed_.size(), false);
}

std::pair<Monitor::Counts, Monitor::Counts> Monitor::counts() {
  const std::lock_guard lock(mutex_);
  const Tally all = total();
  return {{all.rows, all.counts, all.sums}, {recent_.rows, recent_.counts, recent_.sums}};
}

void Monitor::add_counts(const Counts& all, const Counts& recent) {
  const std::lock_guard lock(mutex_);
  const auto checked = [&](const Counts& other) {
    const auto& [rows, by_column, sums] = other;
    if (by_column.size() != closed_.counts.size() || sums.size() != closed_.sums.size())
      fail("These counts are of another fit");
    return Tally{rows, by_column, sums};
  };
  closed_.add(checked(all));
  if (const Tally window = checked(recent); window.rows > 0) recent_ = window;
}

}  // namespace pfnrt
