// What every architecture's engine on our SIMD kernels does.
//
// Test rows go through the whole network in ranges that stay in cache, one range a thread. When a
// query has too few rows for that, all members form one range, which reads each weight once, and
// the threads share each step instead.
#pragma once

#include "cpu/dispatch.h"
#include "engine/model.h"

namespace pfnrt::native {

// `Layers` is the network's packed weights, with their `sizes`. Engines share them.
template <class Layers>
class NativeEngine : public Engine {
 public:
  NativeEngine(std::shared_ptr<const Model> model, cpu::Format precision, const auto& sizes)
      : model_(std::move(model)),
        precision_(precision),
        layers_(model_->packed(target_, precision, [&] {
          return std::make_shared<Layers>(model_->weights_for(target_, precision), sizes);
        })) {}

  double bytes_a_value() const override {
    return precision_ == cpu::Format::float32 ? 4 : precision_ == cpu::Format::int8 ? 1 : 2;
  }

  void query(const float* rows, size_t count, float* outputs,
             const Workers& workers) const override {
    const Rows out{outputs, layers_->sizes.outputs};
    run(rows, shape_.members, count, workers, [&](Range range, Rows found, const Workers& sharing) {
      apply_head(range, found, out.from(range.first), sharing);
    });
  }

  void embed(const float* rows, size_t count, float* vectors,
             const Workers& workers) const override {
    run(rows, 1, count, workers, [&](Range range, Rows found, const Workers&) {
      for (size_t r = 0; r < range.count; ++r)
        std::copy_n(found[r], width_, vectors + (range.first + r) * width_);
    });
  }

 protected:
  virtual size_t range_rows() const { return kTileTokens; }
  virtual void last_vectors(const float* rows, Range range, Rows vectors,
                            const Workers& workers) const = 0;
  // It may overwrite the vectors.
  virtual void apply_head(Range range, Rows vectors, Rows out, const Workers& workers) const = 0;

  const std::shared_ptr<const Model> model_;
  const size_t width_ = model_->architecture->width();
  const cpu::Target& target_ = cpu::select_target();
  const cpu::Format precision_;
  const std::shared_ptr<const Layers> layers_;
  ContextShape shape_;

 private:
  static constexpr size_t kFewRows = 2 * cpu::kRowGrain;

  void run(const float* rows, size_t members, size_t count, const Workers& workers,
           const auto& use_vectors) const {
    const auto step = [&](Range range, const Workers& sharing) {
      thread_local cpu::Buffer<float> memory;
      const Rows vectors = rows_in(memory, range.count, width_);
      last_vectors(rows, range, vectors, sharing);
      use_vectors(range, vectors, sharing);
    };
    if (members * count <= kFewRows) return step({0, members * count, count}, workers);
    workers.for_ranges(members * count, cpu::kRowGrain, range_rows(),
                       [&](size_t first, size_t n) { step({first, n, count}, Workers::serial()); });
  }
};

}  // namespace pfnrt::native
