#include "context/context.h"

#include <algorithm>
#include <numeric>

#include "cpu/buffer.h"
#include "cpu/target.h"
#include "size_limits.h"
#include "task/task.h"

namespace pfnrt {
namespace {

// Rows of all members in one query: enough to fill a GPU, and 30 MB at most.
constexpr size_t kChunkRows = 1 << 16;
constexpr size_t kChunkRowsAMember = 2048;
constexpr size_t kRegressionWidth = 1 + Task::kLevels.size();

float log_sum_exp(std::span<const float> values) {
  const float largest = std::ranges::max(values);
  float total = 0;
  for (const float value : values) total += std::exp(value - largest);
  return largest + std::log(total);
}

void check_data(const Recipe& recipe, const TrainingData& data, const Options& options) {
  check_limits(data.table.rows, data.schema.columns().size(), data.classes);
  if (options.members > kMemberLimit)
    fail("The number of members must be 1 to ", kMemberLimit, ", not ", options.members);
  if (recipe.capabilities.is_regression == data.targets.empty())
    fail("The model is for ", recipe.capabilities.is_regression ? "regression" : "classification",
         " only");
  if (!recipe.capabilities.is_regression && data.classes < 2)
    fail("The training labels hold only ", data.classes, " class; at least 2 are needed");
  const auto suits = [&](const auto& items) {
    return items.empty() || items.size() == data.table.rows;
  };
  if (data.labels.size() != data.table.rows || data.schema.width() != data.table.columns ||
      !suits(data.targets) || !suits(data.hints) || !suits(data.weights) || !suits(data.groups) ||
      !all_below(data.slots, data.schema.width()))
    fail("A table of ", data.table.rows, " by ", data.table.columns, " came with ",
         data.labels.size(), " labels and ", data.schema.width(), " column types");
}

template <class T>
std::vector<T> pick(std::span<const T> items, std::span<const uint32_t> rows) {
  std::vector<T> picked;
  if (!items.empty())
    for (const uint32_t row : rows) picked.push_back(items[row]);
  return picked;
}

Sample take_sample(const TrainingData& data, const View& view) {
  Sample sample{.classes = view.group_count(),
                .targets = pick(data.targets, view.rows),
                .hints = pick(data.hints, view.rows),
                .weights = pick(data.weights, view.rows),
                .groups = pick(data.groups, view.rows)};
  for (const uint32_t row : view.rows) sample.labels.push_back(view.groups[data.labels[row]]);
  for (const uint32_t slot : view.columns) {
    SampleColumn& column = sample.columns.emplace_back(SampleColumn{{data.schema, slot}, {}});
    for (const uint32_t row : view.rows) column.values.push_back(column.reader(data.table, row));
  }
  return sample;
}

}  // namespace

const Recipe& recipe_of(const Model& model) {
  const Recipe& recipe = find_recipe(model.recipe_name());
  const Sizes& sizes = model.architecture.sizes;
  require(sizes.inputs == recipe.inputs && sizes.outputs == recipe.outputs,
          "its sizes do not fit its recipe");
  return recipe;
}

std::shared_ptr<Context> Context::fit(std::shared_ptr<const Model> model, const TrainingData& data,
                                      const Options& options, const Workers& workers) {
  const Recipe& recipe = recipe_of(*model);
  check_data(recipe, data, options);
  const std::vector<double> totals = data.class_totals();
  const std::vector<View> views = plan_views(recipe, data, options, workers);
  if (views.empty()) return nullptr;
  return std::make_shared<Context>(std::move(model), data, views, totals, workers);
}

Context::Context(std::shared_ptr<const Model> model, const TrainingData& data,
                 std::span<const View> views, std::span<const double> class_totals,
                 const Workers& workers)
    : model_(std::move(model)),
      recipe_(recipe_of(*model_)),
      width_(recipe_.capabilities.is_regression ? kRegressionWidth : data.classes),
      rows_(std::min(views[0].rows.size(), recipe_.context_rows)),
      views_(views.size()) {
  std::vector<size_t> first_members;
  for (const View& view : views) {
    first_members.push_back(members_);
    members_ += view.members.size();
  }
  check_memory();
  const size_t stride = rows_ * recipe_.inputs;
  training_rows_.resize(members_ * stride);
  const auto fit_view = [&](size_t v) {
    const Sample sample = take_sample(data, views[v]);
    FittedView& fitted = views_[v];
    fitted.members = views[v].members;
    fitted.slots = views[v].columns;
    const MemberRows out{&training_rows_[first_members[v] * stride], stride, fitted.members};
    fitted.recipe = recipe_.fit(sample, out, workers);
    map_labels(views[v], sample, class_totals, fitted);
  };
  // The threads take a view each while there are enough, and then work on the rest together.
  const size_t apart = views.size() - views.size() % workers.threads();
  workers.for_each(apart, fit_view);
  for (size_t v = apart; v < views.size(); ++v) fit_view(v);
  count_votes();
}

void Context::map_labels(const View& view, const Sample& sample,
                         std::span<const double> class_totals, FittedView& fitted) const {
  if (recipe_.capabilities.is_regression) {
    fitted.offsets.resize(width_);
    fitted.places.resize(width_);
    return std::iota(fitted.places.begin(), fitted.places.end(), 0);
  }
  std::vector<double> totals(sample.classes), sampled(sample.classes);
  fitted.places.resize(sample.classes);
  for (uint32_t c = 0; c < width_; ++c) {
    const size_t label = view.groups[c];
    fitted.places[label] = totals[label] > 0 ? kPooled : c;
    totals[label] += class_totals[c];
  }
  for (const uint32_t label : sample.labels) sampled[label] += 1;
  for (size_t label = 0; label < sample.classes; ++label)
    fitted.offsets.push_back(float(std::log(totals[label] / sampled[label])));
}

Context::Context(std::shared_ptr<const Model> model, RecordReader& record, size_t slots,
                 size_t width)
    : model_(std::move(model)), recipe_(recipe_of(*model_)), width_(width) {
  for (auto left = record.value<uint64_t>(); left > 0; --left) {
    FittedView view{record.array<Member>(), record.array<uint32_t>(), record.array<float>(),
                    record.array<uint32_t>(), nullptr};
    const size_t scores = view.places.size();
    require(recipe_.capabilities.is_regression ? scores == kRegressionWidth
                                               : scores > 0 && scores <= kMaxClasses,
            "a view has the wrong number of scores");
    require(!view.members.empty() && view.offsets.size() == scores && all_below(view.slots, slots),
            "a view is wrong");
    for (const uint32_t place : view.places)
      require(place < width_ || place == kPooled, "a view's label map is wrong");
    for (const Member& member : view.members)
      require(member.class_shift < kMaxClasses && member.alternate <= 1, "a member is wrong");
    view.recipe = recipe_.read(record, {slots, scores, view.members});
    members_ += view.members.size();
    views_.push_back(std::move(view));
  }
  count_votes();
  training_rows_ = record.array<float>();
  rows_ = training_rows_.size() / (members_ * recipe_.inputs);
  require(rows_ > 0 && training_rows_.size() == members_ * rows_ * recipe_.inputs,
          "its context's rows are wrong");
  check_memory();
}

void Context::write(RecordWriter& record) const {
  record.value<uint64_t>(views_.size());
  for (const FittedView& view : views_) {
    record.array(view.members);
    record.array(view.slots);
    record.array(view.offsets);
    record.array(view.places);
    view.recipe->write(record);
  }
  record.array(training_rows_);
}

void Context::check_memory() const {
  const Sizes& sizes = model_->architecture.sizes;
  const double row_floats = 2.0 * sizes.layers * sizes.width + sizes.inputs;
  check_bytes(double(members_ * rows_) * row_floats * sizeof(float),
              "The context of " + std::to_string(members_) + " members with " +
                  std::to_string(rows_) + " rows",
              "use fewer members or a smaller model");
}

void Context::count_votes() {
  votes_.resize(width_);
  for (const FittedView& view : views_)
    for (const uint32_t place : view.places)
      if (place != kPooled) votes_[place] += float(view.members.size());
  require(std::ranges::min(votes_) > 0, "a class has no view");
}

size_t Context::chunk_rows() const {
  return std::clamp<size_t>(kChunkRows / members_, 1, kChunkRowsAMember);
}

std::vector<uint32_t> Context::slots() const {
  std::vector<uint32_t> all;
  for (const FittedView& view : views_) all.insert(all.end(), view.slots.begin(), view.slots.end());
  return all;
}

void Context::encode(Engine& engine, const Workers& workers) const {
  engine.encode(training_rows_.data(), members_, rows_, workers);
}

// One row's mean scores. `inputs` and `outputs` point at its place among the first member's `rows`.
void Context::average(const float* inputs, const float* outputs, size_t rows, float* out) const {
  std::fill_n(out, width_, 0.0f);
  for (const FittedView& view : views_) {
    const size_t count = view.places.size();
    for (const Member& member : view.members) {
      float scores[std::max(kMaxClasses, kRegressionWidth)];
      view.recipe->scores(member, inputs, outputs, scores);
      for (size_t i = 0; i < count; ++i) scores[i] += view.offsets[i];
      // Views of different classes are comparable only as log-probabilities.
      const float norm = count < width_ ? log_sum_exp({scores, count}) : 0;
      for (size_t i = 0; i < count; ++i)
        if (view.places[i] != kPooled) out[view.places[i]] += scores[i] - norm;
      inputs += rows * recipe_.inputs;
      outputs += rows * recipe_.outputs;
    }
  }
  for (size_t i = 0; i < width_; ++i) out[i] /= votes_[i];
}

void Context::score(const Engine& engine, const Table& features, const float* hints, float* scores,
                    const Workers& workers) const {
  thread_local cpu::Buffer<float> input_memory, output_memory;
  const size_t rows = features.rows, stride = rows * recipe_.inputs;
  float* const inputs = input_memory.reserve(members_ * stride);
  float* const outputs = output_memory.reserve(members_ * rows * recipe_.outputs);
  workers.for_ranges(rows, cpu::kRowGrain, kRecipeRows, [&](size_t first, size_t count) {
    float* start = inputs + first * recipe_.inputs;
    for (const FittedView& view : views_) {
      view.recipe->test_rows(features.slice(first, count), hints ? hints + first : nullptr,
                             {start, stride, view.members});
      if (&view != &views_.back()) start += view.members.size() * stride;
    }
  });
  engine.query(inputs, rows, outputs, workers);
  workers.for_ranges(rows, 64, 1024, [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i)
      average(inputs + i * recipe_.inputs, outputs + i * recipe_.outputs, rows,
              scores + i * width_);
  });
}

}  // namespace pfnrt
