#include "recipes/tabicl/members.h"

#include <numeric>

#include "recipes/tabicl/python_random.h"

namespace pfnrt::tabicl {
namespace {

using Order = std::vector<uint32_t>;

constexpr size_t kListedSize = 5;  // up to here, random orders are drawn from the list of them all

Order ascending(size_t size) {
  Order order(size);
  std::iota(order.begin(), order.end(), 0);
  return order;
}

// Orders in which every item has every place once. The square grows by an item at a time, which
// goes on the diagonal, and then its rows and its columns are shuffled.
std::vector<Order> latin_square(size_t size, PythonRandom& random) {
  Order left = ascending(size), drawn;
  while (left.size() > 1) {
    const auto place = left.begin() + ptrdiff_t(random.below(left.size()));
    drawn.push_back(*place);
    left.erase(place);
  }
  std::vector<Order> square = {left};
  for (; !drawn.empty(); drawn.pop_back()) {
    square.push_back(square.front());
    for (size_t i = 0; i < square.size(); ++i)
      square[i].insert(square[i].begin() + ptrdiff_t(i), drawn.back());
  }
  random.shuffle(square);
  std::vector<Order> columns(size);
  for (const Order& row : square)
    for (size_t j = 0; j < size; ++j) columns[j].push_back(row[j]);
  random.shuffle(columns);
  return columns;
}

std::vector<Order> random_orders(size_t size, size_t count, PythonRandom& random) {
  std::vector<Order> all, drawn;
  if (size > kListedSize) {
    while (drawn.size() < count) drawn.push_back(random.sample(size, size));
    return drawn;
  }
  Order order = ascending(size);
  do all.push_back(order);
  while (std::ranges::next_permutation(order).found);
  for (const uint32_t i : random.sample(all.size(), std::min(count, all.size())))
    drawn.push_back(all[i]);
  return drawn;
}

std::vector<Order> draw_orders(Orders kind, size_t size, size_t members, uint64_t seed) {
  PythonRandom random(seed);
  if (kind == Orders::none || members == 1 || size == 0) return {ascending(size)};
  if (kind == Orders::latin) return latin_square(size, random);
  if (kind == Orders::random) return random_orders(size, members, random);
  std::vector<Order> shifts(size, ascending(size));
  for (size_t i = 0; i < size; ++i) std::ranges::rotate(shifts[i], shifts[i].end() - ptrdiff_t(i));
  return shifts;
}

}  // namespace

std::vector<Member> draw_members(const MemberRequest& request) {
  const Settings settings(request.options);
  const uint64_t seed = request.options.seed + request.round;
  const auto columns = draw_orders(settings.column_orders, request.columns, request.count, seed);
  const auto classes = draw_orders(settings.class_orders, request.classes, request.count, seed);
  Order pairs = ascending(columns.size() * classes.size());
  PythonRandom(seed).shuffle(pairs);

  // Each pair of orders is used with every transform. Successive rounds start with different ones.
  const size_t transforms = settings.transforms.size();
  std::vector<Member> members;
  for (size_t i = 0; i < std::min(request.count, pairs.size() * transforms); ++i) {
    const uint32_t pair = pairs[i / transforms];
    members.push_back({.alternate = settings.transforms[(i + request.round) % transforms] != 0,
                       .column_order = columns[pair / classes.size()],
                       .class_order = classes[pair % classes.size()]});
  }
  return members;
}

}  // namespace pfnrt::tabicl
