#include "fit/fit.h"

#include <algorithm>
#include <numeric>

#include "random.h"
#include "size_limits.h"

namespace pfnrt {

std::vector<uint32_t> spread_rows(size_t rows, size_t count) {
  // A random row of each stretch, since a fixed step could fall in with a table's own period.
  Random random;
  std::vector<uint32_t> chosen;
  for (size_t i = 0; i < count; ++i) {
    const size_t first = i * rows / count, end = (i + 1) * rows / count;
    chosen.push_back(uint32_t(first + random() % (end - first)));
  }
  return chosen;
}

std::vector<uint32_t> weighted_rows(std::span<const double> weights, size_t count) {
  std::vector<double> ends(weights.size());
  std::partial_sum(weights.begin(), weights.end(), ends.begin());
  // As in spread_rows, a random place in each stretch of the total weight.
  Random random;
  std::vector<uint32_t> chosen;
  for (size_t i = 0; i < count; ++i) {
    const double place = (double(i) + double(random() >> 11) * 0x1p-53) / double(count);
    const auto row = std::upper_bound(ends.begin(), ends.end() - 1, place * ends.back());
    chosen.push_back(uint32_t(row - ends.begin()));
  }
  return chosen;
}

std::vector<uint32_t> background_rows(size_t rows, size_t width) {
  constexpr size_t kMostRows = 1 << 15, kMostCells = 1 << 20, kFewestRows = 64;
  const size_t most = std::clamp(kMostCells / std::max<size_t>(width, 1), kFewestRows, kMostRows);
  return spread_rows(rows, std::min(rows, most));
}

std::vector<float> constant_logits(std::span<const double> class_totals) {
  std::vector<float> logits;
  for (const double total : class_totals) logits.push_back(float(std::log(total)));
  return logits;
}

// A checksum catches accidents. This, with the readers' own checks, makes any file safe to run.
void Fit::settle() {
  task.validate();
  check_limits(0, schema.columns().size(), task.classes.size());
  require(schema.width() > 0 && background.size() % schema.width() == 0, "its table is wrong");
  require(background_weights.empty() ||
              (background_weights.size() == background.size() / schema.width() &&
               std::ranges::all_of(background_weights, [](double w) { return w >= 0 && w <= 1; })),
          "its weights do not suit its table");
  require(mix.offsets.size() == task.width(), "its mix does not suit its task");
  require(mix.reliance.empty() ||
              (mix.reliance.size() == schema.width() && mix.prior.size() == task.width()),
          "its mix does not suit its table");
  std::vector<uint32_t> slots;
  if (context) {
    require(context->width() == task.width() &&
                context->recipe().capabilities.is_regression == task.is_regression(),
            "its network does not suit its task");
    slots = context->slots();
  }
  if (part) {
    require(part->outputs() == (part_gives_hints() ? 1 : task.width()),
            "its part does not suit its task");
    std::ranges::copy(part->slots(), std::back_inserter(slots));
  }
  if (task.random_walk) slots.push_back(task.random_walk->slot);
  require(all_below(slots, schema.width()), "it reads a feature that does not exist");
  schema.use_only(slots);
  decision.validate(task.classes.size());
  if (summary) summary->validate(schema, std::max<size_t>(task.classes.size(), 1));
}

}  // namespace pfnrt
