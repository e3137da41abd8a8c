#include "recipes/tabicl/settings.h"

namespace pfnrt::tabicl {
namespace {

uint32_t place_among(const std::string& name, const std::string& text,
                     std::initializer_list<std::string_view> choices) {
  const auto* const found = std::ranges::find(choices, text);
  if (found == choices.end()) fail("The setting ", name, " cannot be '", text, "'");
  return uint32_t(found - choices.begin());
}

double positive_number(const std::string& name, const std::string& text) {
  std::istringstream stream(text);
  stream.imbue(std::locale::classic());
  double number = 0;
  if (!(stream >> number) || number <= 0)
    fail(name, " must be a positive number, not '", text, "'");
  return number;
}

}  // namespace

Settings::Settings(const Options& options) {
  for (const auto& [name, text] : options.settings) {
    if (name == "transforms") {
      transforms.clear();
      std::istringstream listed(text + ",");
      for (std::string one; std::getline(listed, one, ',');)
        transforms.push_back(place_among(name, one, {"none", "power"}));
    } else if (name == "column_orders" || name == "class_orders") {
      (name == "column_orders" ? column_orders : class_orders) =
          Orders(place_among(name, text, {"latin", "shift", "random", "none"}));
    } else if (name == "outlier_threshold") {
      outlier_threshold = positive_number(name, text);
    } else if (name == "temperature") {
      temperature = positive_number(name, text);
    } else if (name == "average") {
      averages_probabilities = place_among(name, text, {"logits", "probabilities"});
    } else {
      fail("The tabicl recipe has no setting '", name, "'");
    }
  }
}

}  // namespace pfnrt::tabicl
