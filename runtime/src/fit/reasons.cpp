#include "fit/reasons.h"

#include <algorithm>
#include <numeric>

#include "random.h"
#include "size_limits.h"

namespace pfnrt {
namespace {

constexpr size_t kMostStarts = 64;
constexpr size_t kProductsARow = 4'000'000;  // about 100 µs
constexpr size_t kMostSingleSteps = 12, kMostSharedSteps = 4, kMostEffort = 4;
constexpr size_t kMostExtraPairs = 8;
constexpr size_t kRowsATask = 16;

double answer_of(const Fit& fit, const float* scores) {
  if (fit.task.is_regression()) return fit.task.mean(scores);
  float probabilities[kClassLimit];
  fit.task.probabilities(scores, probabilities);
  return probabilities[fit.decision.positive];
}

// In pairs of opposites. A few pairs in a row are rotations of one random order, so that each
// column gets early and late places alike.
std::vector<uint32_t> balanced_orders(size_t columns, size_t count) {
  std::vector<uint32_t> order(columns), orders;
  std::iota(order.begin(), order.end(), 0);
  Random random;
  for (size_t pair = 0; 2 * pair < count; ++pair) {
    if (pair % ((columns + 1) / 2) == 0 || columns > kMostSingleSteps)
      shuffle(order, random);
    else
      std::ranges::rotate(order, order.begin() + 2);
    orders.insert(orders.end(), order.begin(), order.end());
    orders.insert(orders.end(), order.rbegin(), order.rend());
  }
  return orders;
}

// With a rare class, a few starts make most of the base, and so most of the error. Each gets
// another pair of walks for every mean deviation past the first by which it is off the median.
std::vector<size_t> extra_pairs(const std::vector<double>& answers) {
  std::vector<double> sorted = answers;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  double deviation = 0;
  for (const double answer : answers)
    deviation += std::abs(answer - median) / double(sorted.size());
  std::vector<size_t> extra;
  for (const double answer : answers) {
    const double past = std::abs(answer - median) / deviation - 1;
    extra.push_back(past >= 1 ? size_t(std::min<double>(past, kMostExtraPairs)) : 0);
  }
  return extra;
}

// (b - a) / (log b - log a)
float logarithmic_mean(float a, float b) {
  constexpr float kTiny = 1e-30f, kClose = 1e-3f;
  if (std::abs(b - a) <= kClose * a) return (a + b) / 2;
  return (b - a) / std::log(std::max(b, kTiny) / std::max(a, kTiny));
}

// A weight for each score, with which the change in the scores adds up to that in the answer.
void find_mean_slopes(const Task& task, const float* from, const float* to, size_t output,
                      float* slopes) {
  const size_t count = task.width();
  std::fill_n(slopes, count, 0.0f);
  if (task.is_regression()) {
    const double run = double(to[0]) - from[0], rise = task.mean(to) - task.mean(from);
    if (run != 0) slopes[0] = float(rise / task.scale / run);
    return;
  }
  float before[kClassLimit], after[kClassLimit], total = 0;
  task.probabilities(from, before);
  task.probabilities(to, after);
  for (size_t c = 0; c < count; ++c) total += slopes[c] = logarithmic_mean(before[c], after[c]);
  const float own = slopes[output];
  for (size_t c = 0; c < count; ++c) slopes[c] *= -own / total;
  slopes[output] += own;
}

}  // namespace

struct Reasons::Row {
  float* terms;   // columns × width
  float* traces;  // the row's own, and then each walk's after every step but its last
};

bool Reasons::can_explain(const Fit& fit) {
  return !fit.context && (!fit.part || fit.part->name() == Student::kName);
}

Reasons::Reasons(const Fit& fit)
    : fit_(fit), student_(dynamic_cast<const Student*>(fit.part.get())) {
  if (!can_explain(fit))
    fail("Only a compiled fit gives reasons: compile this one, or use pfnrt explain");
  if (!student_) {
    base_ = answer_of(fit, fit.mix.offsets.data());
    return;
  }
  const size_t slots = fit.schema.width();
  const size_t starts = std::min(fit.background.size() / slots, kMostStarts);
  require(starts > 0, "it has no rows to compare with");
  const std::vector<uint32_t>& used = fit.schema.used();
  columns_ = used.size();
  for (const uint32_t slot : student_->slots()) {
    const auto place = std::ranges::find(used, fit.schema.owner(slot));
    require(place != used.end(), "it reads a column that is out of use");
    lookup_columns_.push_back(uint32_t(place - used.begin()));
  }
  require(columns_ > 0, "its student reads no column");
  tracer_.emplace(student_->weights());

  const size_t terms = columns_ * tracer_->width();
  start_terms_.reserve(starts * terms);
  const cpu::Rows traces{start_traces_.reserve(starts * tracer_->stride()), tracer_->stride()};
  for (size_t i = 0; i < starts; ++i)
    embed(&fit.background[i * slots], start_terms_.data() + i * terms, traces[i]);
  tracer_->complete(traces.data, starts);
  std::vector<double> answers(starts);
  for (size_t i = 0; i < starts; ++i) {
    answers[i] = answer_of(fit, tracer_->scores(traces[i]));
    require(std::isfinite(answers[i]), "its answer for a background row is not a number");
    base_ += answers[i] / double(starts);
  }
  plan_walks(answers);
}

void Reasons::plan_walks(const std::vector<double>& answers) {
  const size_t starts = answers.size();
  // Where many classes compete for one probability, the order of the columns matters more.
  const size_t effort = std::clamp<size_t>((fit_.task.classes.size() + 1) / 2, 1, kMostEffort);
  // What each walk can afford, if a start has one pair of them.
  const size_t passes = effort * kProductsARow / (2 * starts * tracer_->products());
  const bool takes_one_at_a_time = columns_ <= std::min(passes + 1, kMostSingleSteps);
  const size_t fewest_steps = std::min<size_t>(effort, 2);
  const size_t shared_steps = std::clamp<size_t>((passes + 1) / 2, fewest_steps, kMostSharedSteps);
  steps_ = takes_one_at_a_time ? columns_ : shared_steps;
  const size_t pairs = std::clamp<size_t>(passes / (2 * steps_), 1, effort);
  const std::vector<size_t> extra = extra_pairs(answers);
  for (size_t start = 0; start < starts; ++start) {
    const size_t count = steps_ > 1 ? 2 * (pairs + extra[start]) : 1;
    walks_.insert(walks_.end(), count, {start, 1 / double(starts * count)});
  }
  orders_ = balanced_orders(columns_, walks_.size());
}

std::span<const uint32_t> Reasons::taken(size_t walk, size_t step) const {
  const uint32_t* const order = &orders_[walk * columns_];
  return {order + step * columns_ / steps_, order + (step + 1) * columns_ / steps_};
}

const float* Reasons::start_terms(size_t walk, size_t column) const {
  return start_terms_.data() + (walks_[walk].start * columns_ + column) * tracer_->width();
}

const float* Reasons::trace_after(const Row& row, size_t walk, size_t steps) const {
  if (steps == 0) return start_traces_.data() + walks_[walk].start * tracer_->stride();
  if (steps == steps_) return row.traces;
  return row.traces + (walk * (steps_ - 1) + steps) * tracer_->stride();
}

void Reasons::embed(const double* features, float* terms, float* trace) const {
  const size_t width = tracer_->width(), slots = fit_.schema.width();
  std::fill_n(terms, columns_ * width, 0.0f);
  for (size_t j = 0; j < lookup_columns_.size(); ++j)
    student_->add_term(j, {features, 1, slots}, terms + lookup_columns_[j] * width);
  std::ranges::copy(student_->weights().bias, trace);
  for (size_t column = 0; column < columns_; ++column)
    for (size_t unit = 0; unit < width; ++unit) trace[unit] += terms[column * width + unit];
}

void Reasons::walk(const Row& row) const {
  const size_t width = tracer_->width();
  float* trace = row.traces;
  for (size_t walk = 0; walk < walks_.size(); ++walk)
    for (size_t step = 0; step + 1 < steps_; ++step) {
      trace += tracer_->stride();
      std::copy_n(trace_after(row, walk, step), width, trace);
      for (const uint32_t column : taken(walk, step)) {
        const float *own = row.terms + column * width, *replaced = start_terms(walk, column);
        for (size_t unit = 0; unit < width; ++unit) trace[unit] += own[unit] - replaced[unit];
      }
    }
  tracer_->complete(row.traces, 1 + walks_.size() * (steps_ - 1));
}

void Reasons::credit_single_columns(const Row& row, double* parts) const {
  for (size_t walk = 0; walk < walks_.size(); ++walk) {
    double before = 0;
    for (size_t steps = 0; steps <= steps_; ++steps) {
      const float* const scores = tracer_->scores(trace_after(row, walk, steps));
      const double after = answer_of(fit_, scores);
      if (steps > 0)
        parts[fit_.schema.used()[taken(walk, steps - 1)[0]]] +=
            (after - before) * walks_[walk].weight;
      before = after;
    }
  }
}

void Reasons::credit_shared_steps(const Row& row, double* parts) const {
  thread_local std::vector<student::TracePair> pairs;
  thread_local cpu::Buffer<float> slope_memory;
  const Task& task = fit_.task;
  const cpu::Rows slopes{slope_memory.reserve(walks_.size() * steps_ * task.width()), task.width()};
  pairs.clear();
  for (size_t walk = 0; walk < walks_.size(); ++walk)
    for (size_t step = 0; step < steps_; ++step) {
      const float *from = trace_after(row, walk, step), *to = trace_after(row, walk, step + 1);
      find_mean_slopes(task, tracer_->scores(from), tracer_->scores(to), fit_.decision.positive,
                       slopes[pairs.size()]);
      pairs.push_back({from, to});
    }

  const size_t width = tracer_->width();
  const double unit = task.is_regression() ? task.scale : 1;
  const float* first_slopes = tracer_->trace_back(pairs, slopes.data);
  for (size_t walk = 0; walk < walks_.size(); ++walk)
    for (size_t step = 0; step < steps_; ++step, first_slopes += width)
      for (const uint32_t column : taken(walk, step)) {
        const float own = tracer_->dot(first_slopes, row.terms + column * width);
        const float replaced = tracer_->dot(first_slopes, start_terms(walk, column));
        parts[fit_.schema.used()[column]] += unit * walks_[walk].weight * (own - replaced);
      }
}

void Reasons::explain_row(const double* features, double* out) const {
  const std::span<double> parts(out, fit_.schema.columns().size());
  std::ranges::fill(parts, 0);
  if (!student_) return;

  thread_local cpu::Buffer<float> terms, traces;
  const Row row{terms.reserve(columns_ * tracer_->width()),
                traces.reserve((1 + walks_.size() * (steps_ - 1)) * tracer_->stride())};
  embed(features, row.terms, row.traces);
  walk(row);
  if (steps_ == columns_)
    credit_single_columns(row, out);
  else
    credit_shared_steps(row, out);

  // The walks round otherwise than a prediction does. The largest part takes the difference.
  const size_t slots = fit_.schema.width();
  float scores[kClassLimit];
  student_->score({features, 1, slots}, scores, Workers::serial());
  const double total = std::accumulate(parts.begin(), parts.end(), base_);
  const auto size = [](double part) { return std::abs(part); };
  *std::ranges::max_element(parts, {}, size) += answer_of(fit_, scores) - total;
}

void Reasons::explain(const Input& input, double* out, const Workers& workers) const {
  const size_t slots = fit_.schema.width(), stride = fit_.schema.columns().size();
  const auto explain_range = [&](size_t first, size_t count) {
    thread_local cpu::Buffer<double> features;
    input.read(first, count, features.reserve(count * slots));
    for (size_t i = 0; i < count; ++i)
      explain_row(features.data() + i * slots, out + (first + i) * stride);
  };
  if (input.rows <= 1) return explain_range(0, input.rows);
  workers.for_ranges(input.rows, 1, kRowsATask, explain_range);
}

}  // namespace pfnrt
