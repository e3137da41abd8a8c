// All that a prediction needs, whichever engine runs it. It is what a .pfn file holds.
#pragma once

#include "context/context.h"
#include "drift/summary.h"
#include "fit/decision.h"
#include "fit/mix.h"
#include "fit/part.h"

namespace pfnrt {

// Called only for a file whose weights are linked.
using Folders = std::function<std::vector<std::filesystem::path>()>;

struct Fit {
  // Both open every released version. Linked weights are sought beside the file and in `folders`.
  static Fit load(const std::filesystem::path& path, const Workers& workers,
                  const Folders& folders = {});
  static Fit deserialise(Bytes file, const Workers& workers, const Folders& folders = {});

  // `link` is the model's name, to store in place of its files.
  void save(const std::filesystem::path& path, const std::optional<std::string>& link,
            const Encoding& encoded = {}) const;
  std::string serialise() const;

  // The last step of making one: checks that the pieces agree, and leaves the columns that none of
  // them reads out of use.
  void settle();

  bool part_gives_hints() const { return part && context && task.is_regression(); }

  Schema schema;
  Task task;
  std::shared_ptr<const Context> context = nullptr;  // either or both may be null
  std::shared_ptr<const Part> part = nullptr;
  Mix mix = {};
  std::vector<double> background = {};  // typical rows of features, for explaining and compiling
  std::string notes = {};  // belongs to the binding: Python keeps its estimator's settings here
  Encoding encoding = {};  // of the context, if its file held one
  Decision decision = {};
  std::shared_ptr<const Summary> summary = nullptr;  // files before version 3 have none
  std::vector<double> background_weights = {};       // from 0 to 1; none if they are equal
  // Belongs to the binding: what `embed` needs of each background row, to leave it out of a
  // context.
  std::vector<float> training_notes = {};
};

Fit refit_version1(const Sections& sections, std::shared_ptr<const Model> model,
                   const Workers& workers);

// `count` of a table's rows, evenly spread and always the same.
std::vector<uint32_t> spread_rows(size_t rows, size_t count);

// `count` rows in order, each as often as its weight says. A row may come twice, or not at all.
std::vector<uint32_t> weighted_rows(std::span<const double> weights, size_t count);

// Which of a table's rows a fit keeps as its background: all, or an even spread of a long one.
std::vector<uint32_t> background_rows(size_t rows, size_t width);

// What a model that knows only how common each class is would score.
std::vector<float> constant_logits(std::span<const double> class_totals);

}  // namespace pfnrt
