#include "context/plan.h"

#include <numeric>

#include "cpu/buffer.h"

namespace pfnrt {
namespace {

using cpu::divide_up;

// Past the `most` labels that the network has, each block of classes faces one label for the rest.
std::vector<std::vector<uint32_t>> class_blocks(size_t classes, size_t most) {
  const size_t count = classes <= most ? 1 : divide_up(classes, most - 1);
  std::vector<std::vector<uint32_t>> blocks(count, std::vector<uint32_t>(classes));
  for (size_t block = 0; block < count; ++block) {
    const size_t rest = divide_up(classes - block, count);
    for (size_t c = 0; c < classes; ++c)
      blocks[block][c] = uint32_t(c % count == block ? c / count : rest);
  }
  return blocks;
}

// Deals out contexts of `size` rows, which overlap as little as they can. A label's share grows as
// the root of its count, which keeps rare classes; Fit corrects the logits for that.
class RowDealer {
 public:
  RowDealer(const TrainingData& data, const std::vector<uint32_t>& label_map, size_t size,
            Random& random)
      : decks_(label_map.empty() ? 1 : std::ranges::max(label_map) + 1), quotas_(decks_.size()) {
    for (uint32_t row = 0; row < data.table.rows; ++row)
      decks_[data.labels.empty() ? 0 : label_map[data.labels[row]]].push_back(row);
    if (size < data.table.rows)
      for (auto& deck : decks_) shuffle(deck, random);
    const auto fullness = [this](size_t g) {
      const auto count = double(decks_[g].size());
      return quotas_[g] == decks_[g].size() ? INFINITY : double(quotas_[g]) / std::sqrt(count);
    };
    for (size_t dealt = 0; dealt < size; ++dealt) {
      size_t emptiest = 0;
      for (size_t g = 1; g < decks_.size(); ++g)
        if (fullness(g) < fullness(emptiest)) emptiest = g;
      ++quotas_[emptiest];
    }
  }

  std::vector<uint32_t> deal(size_t round) const {
    std::vector<uint32_t> rows;
    for (size_t g = 0; g < decks_.size(); ++g)
      for (size_t i = 0; i < quotas_[g]; ++i)
        rows.push_back(decks_[g][(round * quotas_[g] + i) % decks_[g].size()]);
    std::ranges::sort(rows);
    return rows;
  }

 private:
  std::vector<std::vector<uint32_t>> decks_;  // by label
  std::vector<size_t> quotas_;
};

// Pairs of shifts are drawn without replacement. Each gives a plain member and an alternate one.
std::vector<Member> draw_shifts(const Recipe& recipe, const View& view, const Options& options,
                                size_t count, bool alternate_first, Random& random) {
  const size_t classes = options.class_shifts ? std::max<size_t>(view.label_count(), 1) : 1;
  const size_t features =
      options.feature_shifts && recipe.shifts_features ? view.columns.size() : 1;
  std::vector<uint32_t> pairs(classes * features);
  std::iota(pairs.begin(), pairs.end(), 0);
  shuffle(pairs, random);
  std::vector<Member> members;
  for (const uint32_t pair : pairs) {
    const Member plain{uint32_t(pair % classes), uint32_t(pair / classes), 0};
    const Member alternate{plain.class_shift, plain.feature_shift, 1};
    if (options.alternates && alternate_first) members.push_back(alternate);
    members.push_back(plain);
    if (options.alternates && !alternate_first) members.push_back(alternate);
  }
  members.resize(std::min(count, members.size()));
  return members;
}

// Each member sees all rows. Its fingerprint takes the place of one more feature.
std::vector<View> drawn_views(const TrainingData& data, std::span<const Arrays> draws) {
  if (draws.empty()) fail("This model is fitted from Python. Save the fit there, and load it here");
  View whole{
      std::vector<uint32_t>(data.table.rows), {}, std::vector<uint32_t>(data.classes), {Member()}};
  std::iota(whole.rows.begin(), whole.rows.end(), 0);
  std::iota(whole.label_map.begin(), whole.label_map.end(), 0);
  std::vector<View> views(draws.size(), whole);
  for (size_t v = 0; v < draws.size(); ++v) {
    views[v].draw = &draws[v];
    views[v].columns.assign(draws[v].at("slots").begin(), draws[v].at("slots").end());
    views[v].columns.resize(draws[v].at("column_order").size(), views[v].columns.at(0));
  }
  return views;
}

}  // namespace

std::vector<double> TrainingData::class_totals() const {
  std::vector<double> totals(classes);
  for (size_t row = 0; row < labels.size(); ++row) {
    if (labels[row] >= classes)
      fail("The label ", int32_t(labels[row]), " is not one of the codes 0 to ", classes - 1);
    totals[labels[row]] += weights.empty() ? 1 : weights[row];
  }
  for (size_t c = 0; c < classes; ++c)
    if (!(totals[c] > 0)) fail("No training row has the class ", c);
  return totals;
}

size_t View::label_count() const { return label_map.empty() ? 0 : std::ranges::max(label_map) + 1; }

std::vector<View> plan_views(const Recipe& recipe, const TrainingData& data, const Options& options,
                             const Workers& workers) {
  if (recipe.takes_draws) return drawn_views(data, options.draws);
  const std::vector<uint32_t> usable = varying_columns(data, workers);
  if (usable.empty()) return {};
  const auto blocks = class_blocks(data.classes, recipe.capabilities.classes);
  const size_t members = options.members ? options.members : recipe.usual_members;
  const size_t rows = std::min(
      {data.table.rows, recipe.max_rows, std::max(options.rows, recipe.capabilities.classes)});
  const size_t rounds_to_cover =
      std::max(divide_up(data.table.rows, rows), divide_up(usable.size(), recipe.max_columns));
  const size_t rounds = std::min(rounds_to_cover, divide_up(members, blocks.size()));
  const size_t view_count = blocks.size() * rounds;

  Random random(options.seed);
  std::vector<View> views;
  for (const auto& label_map : blocks) {
    const RowDealer dealer(data, label_map, rows, random);
    for (size_t round = 0; round < rounds; ++round) {
      View view{dealer.deal(round), usable, label_map, {}};
      if (usable.size() > (data.slots.empty() ? recipe.unscreened_columns : recipe.max_columns)) {
        // Where a row's inputs follow its columns, all views need the same number.
        const size_t wanted = recipe.inputs == 0 && !views.empty() ? views[0].columns.size() : 0;
        view.columns = choose_columns(data, view, recipe.max_columns, wanted, random, workers);
      }
      const size_t share =
          std::max<size_t>((members + view_count - 1 - views.size()) / view_count, 1);
      view.members = recipe.draw_members
                         ? recipe.draw_members(
                               {view.columns.size(), view.label_count(), share, round, options})
                         : draw_shifts(recipe, view, options, share, round % 2, random);
      views.push_back(std::move(view));
    }
  }
  return views;
}

}  // namespace pfnrt
