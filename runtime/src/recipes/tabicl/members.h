// Each member has an order of the columns, an order of the classes and a transform.
#pragma once

#include "recipes/recipe.h"

namespace pfnrt::tabicl {

enum class Orders { latin, shift, random, none };

// The recipe's own options. The defaults are those of the authors' package.
struct Settings {
  explicit Settings(const Options& options) : all(options.settings) {}

  std::vector<double> given(const char* name, const std::vector<double>& usual) const {
    return all.contains(name) ? all.at(name) : usual;
  }

  const Arrays& all;
  std::vector<double> transforms = given("transforms", {0, 1});  // Member::alternate: none, power
  Orders column_orders = Orders(int(given("column_orders", {int(Orders::latin)}).at(0)));
  Orders class_orders = Orders(int(given("class_orders", {int(Orders::shift)}).at(0)));
  double outlier_threshold = given("outlier_threshold", {4}).at(0);
  double temperature = given("temperature", {0.9}).at(0);
  bool averages_probabilities = given("averages_logits", {1}).at(0) == 0;
};

// With the same seed and settings, the first view's members are those of the authors' package.
std::vector<Member> draw_members(const MemberRequest& request);

}  // namespace pfnrt::tabicl
