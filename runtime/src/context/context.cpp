#include "context/context.h"

#include <algorithm>
#include <numeric>

#include "cpu/buffer.h"
#include "cpu/target.h"
#include "size_limits.h"
#include "task/task.h"

namespace pfnrt {
namespace {

// The inputs and outputs of all members in one query: enough to fill a GPU, in 32 MB.
constexpr size_t kChunkValues = 1 << 23;
constexpr size_t kChunkRowsAMember = 2048;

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
  const bool is_regression = recipe.capabilities.is_regression;
  if (is_regression == data.targets.empty())
    fail("The model is for ", is_regression ? "regression" : "classification", " only");
  if (!is_regression && data.classes < 2)
    fail("The training labels hold only ", data.classes, " class; at least 2 are needed");
  const auto suits = [&](const auto& items) {
    return items.empty() || items.size() == data.table.rows;
  };
  if (data.labels.size() + data.targets.size() != data.table.rows ||
      data.schema.width() != data.table.columns || !suits(data.targets) || !suits(data.hints) ||
      !suits(data.weights) || !suits(data.groups) || !all_below(data.slots, data.schema.width()))
    fail("A table of ", data.table.rows, " by ", data.table.columns, " came with ",
         data.labels.size() + data.targets.size(), " labels and ", data.schema.width(),
         " column types");
}

template <class T>
std::vector<T> pick(std::span<const T> items, std::span<const uint32_t> rows) {
  std::vector<T> picked;
  if (!items.empty())
    for (const uint32_t row : rows) picked.push_back(items[row]);
  return picked;
}

Sample take_sample(const TrainingData& data, const View& view) {
  Sample sample{.labels = pick(data.labels, view.rows),
                .classes = view.label_count(),
                .targets = pick(data.targets, view.rows),
                .hints = pick(data.hints, view.rows),
                .weights = pick(data.weights, view.rows),
                .groups = pick(data.groups, view.rows),
                .amounts = data.amounts};
  for (uint32_t& label : sample.labels) label = view.label_map[label];
  for (const uint32_t slot : view.columns) {
    SampleColumn& column = sample.columns.emplace_back(SampleColumn{{data.schema, slot}, {}});
    for (const uint32_t row : view.rows) column.values.push_back(column.reader(data.table, row));
  }
  return sample;
}

}  // namespace

Recipe recipe_of(const Model& model) {
  Recipe recipe = find_recipe(model.recipe_name());
  const Architecture& network = *model.architecture;
  Capabilities& capabilities = recipe.capabilities;
  const size_t outputs = network.outputs();
  bool fits = network.inputs(0) == recipe.inputs && outputs == recipe.outputs;
  if (recipe.takes_draws && capabilities.is_regression) {
    capabilities.buckets = uint32_t(outputs);
    fits = network.head() == HeadKind::bucket_logits;
  } else if (recipe.outputs == 0 && capabilities.is_regression) {
    capabilities.even_quantiles = uint32_t(outputs);
    fits = network.head() == HeadKind::even_quantiles;
  } else if (recipe.outputs == 0) {
    capabilities.classes = outputs;
    fits = network.head() == HeadKind::class_logits && outputs >= 2;
  }
  if (recipe.takes_draws) fits = fits && network.inputs(1) == 4;  // three for a cell, and a label
  require(fits && network.name() == recipe.architecture, "its sizes do not fit its recipe");
  return recipe;
}

std::shared_ptr<Context> Context::fit(std::shared_ptr<const Model> model, const TrainingData& data,
                                      const Options& options, const Workers& workers) {
  const Recipe recipe = recipe_of(*model);
  check_data(recipe, data, options);
  const std::vector<double> totals = data.class_totals();
  const std::vector<View> views = plan_views(recipe, data, options, workers);
  if (views.empty()) return nullptr;
  return std::make_shared<Context>(std::move(model), data, views, totals, options, workers);
}

Context::Context(std::shared_ptr<const Model> model, const TrainingData& data,
                 std::span<const View> views, std::span<const double> class_totals,
                 const Options& options, const Workers& workers)
    : model_(std::move(model)),
      recipe_(recipe_of(*model_)),
      width_(recipe_.capabilities.is_regression ? regression_width() : data.classes),
      shape_{0, std::min(views[0].rows.size(), recipe_.context_rows),
             model_->architecture->inputs(views[0].columns.size())},
      views_(views.size()) {
  std::vector<size_t> first_members;
  for (const View& view : views) {
    first_members.push_back(shape_.members);
    shape_.members += view.members.size();
  }
  check_memory(1);  // the narrowest precision: the engine's is known only later
  const size_t stride = shape_.rows * shape_.inputs;
  training_rows_.resize(shape_.members * stride);
  const auto fit_view = [&](size_t v) {
    Sample sample = take_sample(data, views[v]);
    sample.options = &options;
    sample.draw = views[v].draw;
    sample.outputs = outputs_;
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
    const size_t label = view.label_map[c];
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
  const size_t classes = recipe_.capabilities.classes;
  for (auto left = record.value<uint64_t>(); left > 0; --left) {
    FittedView view{record.array<Member>(), record.array<uint32_t>(), record.array<float>(),
                    record.array<uint32_t>(), nullptr};
    const size_t scores = view.places.size();
    require(recipe_.capabilities.is_regression ? scores == regression_width()
                                               : scores > 0 && scores <= classes,
            "a view has the wrong number of scores");
    require(!view.members.empty() && view.offsets.size() == scores && all_below(view.slots, slots),
            "a view is wrong");
    for (const uint32_t place : view.places)
      require(place < width_ || place == kPooled, "a view's label map is wrong");
    for (const Member& member : view.members)
      require(member.class_shift < classes && member.alternate <= 1, "a member is wrong");
    view.recipe = recipe_.read(record, {slots, scores, view.members, view.slots.size(), outputs_});
    const size_t inputs = model_->architecture->inputs(view.slots.size());
    require(!view.slots.empty() && (views_.empty() || inputs == shape_.inputs),
            "a view's columns are wrong");
    shape_.inputs = inputs;
    shape_.members += view.members.size();
    views_.push_back(std::move(view));
  }
  count_votes();
  training_rows_ = record.array<float>();
  shape_.rows = training_rows_.size() / (shape_.members * shape_.inputs);
  require(shape_.rows > 0 && training_rows_.size() == shape_.members * shape_.rows * shape_.inputs,
          "its context's rows are wrong");
}

void Context::write(RecordWriter& record) const {
  record.value<uint64_t>(views_.size());
  for (const FittedView& view : views_)
    record(view.members, view.slots, view.offsets, view.places, *view.recipe);
  record.array(training_rows_);
}

size_t Context::regression_width() const {
  if (recipe_.capabilities.buckets) return 1 + recipe_.capabilities.buckets;
  return Task{.kind = Task::Kind::regression, .even_quantiles = recipe_.capabilities.even_quantiles}
      .width();
}

void Context::check_memory(double bytes_a_value) const {
  const auto bytes = [&](size_t members, size_t rows) {
    return model_->architecture->context_values({members, rows, shape_.inputs}) * bytes_a_value +
           double(members * rows * shape_.inputs) * sizeof(float);
  };
  const auto [members, rows, inputs] = shape_;
  if (bytes(members, rows) <= kMemoryLimit) return;
  const auto most_members = size_t(kMemoryLimit / bytes(1, rows));
  const double row_bytes = bytes(members, 1) - bytes(members, 0);
  const auto most_rows = size_t(std::max(kMemoryLimit - bytes(members, 0), 0.0) / row_bytes);
  std::string advice = "use at most " + std::to_string(most_members) + " members (n_estimators)";
  if (most_rows > 0) advice += ", or " + std::to_string(most_rows) + " rows";
  if (bytes_a_value > 1) advice += ", or a narrower precision such as int8";
  check_bytes(bytes(members, rows),
              "The context of " + std::to_string(members) + " members with " +
                  std::to_string(rows) + " rows",
              advice.c_str());
}

void Context::count_votes() {
  votes_.resize(width_);
  for (const FittedView& view : views_)
    for (const uint32_t place : view.places)
      if (place != kPooled) votes_[place] += float(view.members.size());
  require(std::ranges::min(votes_) > 0, "a class has no view");
}

size_t Context::chunk_rows() const {
  const size_t row_values = shape_.members * (shape_.inputs + outputs_);
  return std::clamp<size_t>(kChunkValues / row_values, 1, kChunkRowsAMember);
}

std::vector<uint32_t> Context::slots() const {
  std::vector<uint32_t> all;
  for (const FittedView& view : views_) all.insert(all.end(), view.slots.begin(), view.slots.end());
  return all;
}

void Context::encode(Engine& engine, const Encoding& stored, const Workers& workers,
                     const Report& report) const {
  check_memory(engine.bytes_a_value());
  if (!engine.restore(stored, shape_))
    engine.encode(training_rows_.data(), shape_, workers, report);
}

// One row's mean scores. `inputs` and `outputs` point at its place among the first member's `rows`.
void Context::average(const float* inputs, const float* outputs, size_t rows, float* out) const {
  thread_local cpu::Buffer<float> memory;
  const bool by_probability = views_[0].recipe->averages_probabilities();
  std::fill_n(out, width_, 0.0f);
  for (const FittedView& view : views_) {
    const size_t count = view.places.size();
    float* const scores = memory.reserve(count);
    for (const Member& member : view.members) {
      view.recipe->scores(member, inputs, outputs, scores);
      for (size_t i = 0; i < count; ++i) scores[i] += view.offsets[i];
      // Views of different classes are comparable only as log-probabilities.
      const float norm = count < width_ || by_probability ? log_sum_exp({scores, count}) : 0;
      for (size_t i = 0; i < count; ++i)
        if (view.places[i] != kPooled)
          out[view.places[i]] += by_probability ? std::exp(scores[i] - norm) : scores[i] - norm;
      inputs += rows * shape_.inputs;
      outputs += rows * outputs_;
    }
  }
  for (size_t i = 0; i < width_; ++i) out[i] /= votes_[i];
  for (size_t i = 0; by_probability && i < width_; ++i) out[i] = std::log(std::max(out[i], 1e-37f));
  views_[0].recipe->finish(out);
}

// members × rows × inputs, in this thread's memory.
const float* Context::test_rows(const Table& features, const float* hints, const Workers& workers,
                                bool for_network) const {
  thread_local cpu::Buffer<float> memory;
  const size_t stride = features.rows * shape_.inputs;
  float* const inputs = memory.reserve(shape_.members * stride);
  workers.for_ranges(features.rows, cpu::kRowGrain, kRecipeRows, [&](size_t first, size_t count) {
    float* start = inputs + first * shape_.inputs;
    for (const FittedView& view : views_) {
      view.recipe->test_rows(features.slice(first, count), hints ? hints + first : nullptr,
                             {start, stride, view.members, for_network});
      if (&view != &views_.back()) start += view.members.size() * stride;
    }
  });
  return inputs;
}

void Context::embed(const Engine& engine, const Table& features, const float* hints, float* vectors,
                    const Workers& workers) const {
  engine.embed(test_rows(features, hints, workers), features.rows, vectors, workers);
}

void Context::member_scores(const Engine& engine, const Table& features, float* scores,
                            const Workers& workers) const {
  if (!recipe_.takes_draws) fail("This model's members have no scores of their own");
  const size_t rows = features.rows;
  std::vector<float> outputs(shape_.members * rows * outputs_);
  engine.query(test_rows(features, nullptr, workers), rows, outputs.data(), workers);
  for (size_t i = 0; i < shape_.members * rows; ++i) {
    const FittedView& view = views_[i / rows];
    view.recipe->scores(view.members[0], nullptr, &outputs[i * outputs_], scores + i * width_);
  }
}

void Context::score_means(const Engine& engine, const Table& features, const float* hints,
                          float* scores, const Workers& workers) const {
  if (!std::ranges::all_of(views_, [](const auto& view) { return view.recipe->has_own_mean(); }))
    return score(engine, features, hints, scores, workers);
  workers.for_ranges(features.rows, cpu::kRowGrain, kRecipeRows, [&](size_t first, size_t count) {
    float* const out = scores + first * width_;
    std::fill_n(out, count * width_, 0.0f);
    for (const FittedView& view : views_) {
      float means[kRecipeRows];
      view.recipe->own_means(features.slice(first, count), hints ? hints + first : nullptr, means);
      for (size_t m = 0; m < view.members.size(); ++m)
        for (size_t i = 0; i < count; ++i) out[i * width_] += means[i];
    }
    for (size_t i = 0; i < count; ++i) out[i * width_] /= votes_[0];
  });
}

void Context::score(const Engine& engine, const Table& features, const float* hints, float* scores,
                    const Workers& workers) const {
  thread_local cpu::Buffer<float> memory;
  const size_t rows = features.rows;
  const bool runs_network =
      std::ranges::any_of(views_, [](const auto& view) { return view.recipe->reads_outputs(); });
  const float* const inputs = test_rows(features, hints, workers, runs_network);
  float* const outputs = memory.reserve(shape_.members * rows * outputs_);
  if (runs_network) engine.query(inputs, rows, outputs, workers);
  workers.for_ranges(rows, 64, 1024, [&](size_t first, size_t count) {
    for (size_t i = first; i < first + count; ++i)
      average(inputs + i * shape_.inputs, outputs + i * outputs_, rows, scores + i * width_);
  });
}

}  // namespace pfnrt
