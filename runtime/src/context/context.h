// A network's share of a fit: each view's fitted recipe, and the rows that an engine encodes.
#pragma once

#include "context/plan.h"
#include "engine/engine.h"
#include "engine/model.h"

namespace pfnrt {

// With the capabilities that follow from the model's sizes. Throws DamagedFile if it is unknown, or
// if the network does not suit it.
Recipe recipe_of(const Model& model);

class Context {
 public:
  // Plans the views. Null when no feature varies.
  static std::shared_ptr<Context> fit(std::shared_ptr<const Model> model, const TrainingData& data,
                                      const Options& options, const Workers& workers);

  // `class_totals` weigh each class in the whole table, of which `data` may be a sample.
  Context(std::shared_ptr<const Model> model, const TrainingData& data, std::span<const View> views,
          std::span<const double> class_totals, const Options& options, const Workers& workers);

  // `slots` is the schema's width, and `width` the task's.
  Context(std::shared_ptr<const Model> model, RecordReader& record, size_t slots, size_t width);
  void write(RecordWriter& record) const;

  const std::shared_ptr<const Model>& model() const { return model_; }
  const Recipe& recipe() const { return recipe_; }
  size_t width() const { return width_; }  // scores a row
  size_t members() const { return shape_.members; }
  double products() const { return model_->architecture->products(shape_); }
  float tree_weight() const { return views_[0].recipe->tree_weight(); }
  size_t chunk_rows() const;  // the most that `score` takes
  std::vector<uint32_t> slots() const;

  // Gives the engine `stored` instead, if that is in its layout.
  void encode(Engine& engine, const Encoding& stored, const Workers& workers,
              const Report& report) const;

  // scores: rows × width, the members' mean. `hints` has one for each row, or is null.
  void score(const Engine& engine, const Table& features, const float* hints, float* scores,
             const Workers& workers) const;
  // As `score`, but of a regression only the means are needed. The other scores may be zeros.
  void score_means(const Engine& engine, const Table& features, const float* hints, float* scores,
                   const Workers& workers) const;
  // scores: members × rows × width.
  void member_scores(const Engine& engine, const Table& features, float* scores,
                     const Workers& workers) const;
  // vectors: rows × the architecture's width.
  void embed(const Engine& engine, const Table& features, const float* hints, float* vectors,
             const Workers& workers) const;

 private:
  struct FittedView {
    std::vector<Member> members;
    std::vector<uint32_t> slots;
    // For each of the recipe's scores: what undoes the sample's tilt towards rare classes, and the
    // place among the task's scores, unless it pools several classes.
    std::vector<float> offsets;
    std::vector<uint32_t> places;
    std::unique_ptr<FittedRecipe> recipe;
  };
  static constexpr uint32_t kPooled = UINT32_MAX;

  void map_labels(const View& view, const Sample& sample, std::span<const double> class_totals,
                  FittedView& fitted) const;
  size_t regression_width() const;
  void check_memory(double bytes_a_value) const;
  const float* test_rows(const Table& features, const float* hints, const Workers& workers,
                         bool for_network = true) const;
  void count_votes();
  void average(const float* inputs, const float* outputs, size_t rows, float* out) const;

  std::shared_ptr<const Model> model_;
  const Recipe recipe_;
  size_t outputs_ = model_->architecture->outputs(), width_;
  ContextShape shape_;
  std::vector<FittedView> views_;
  std::vector<float> training_rows_;  // members × rows × inputs
  std::vector<float> votes_;          // how many members give each score
};

}  // namespace pfnrt
