// Mutates the cells that people write, and reads each as every kind of column. Arguments: rounds,
// seed.
#include <random>

#include "check.h"
#include "schema/input.h"

using namespace pfnrt;

namespace {

// clang-format off
const std::vector<std::string> kSeeds = {
    "1234.5", "-1,234,567.80", "(€ 1.200,50)", "CHF 1'234.50", "12 %", "$ -", "1e308", "−5",
    "2024-02-29", "31/12/1999 23:59:59.999", "2024-03-10T02:30:00+05:30", "3 March 2021",
    "Mar 3, 2021 1:05 pm", "2024Q3", "2024-03", "2 days 04:00:00", "13:05", "#DIV/0!", "true",
    "Équipe", "E\u0301quipe ", "ＰＬＵＳ", "한국어 텍스트", "東京 late fee", "9223372036854775808"};
// clang-format on

std::mt19937_64 random_bits;

std::string mutant() {
  constexpr char kBytes[] = "0199.,-+/:e TZ()%$\x80\xc3\xe2\xf0\xff";
  const auto any_seed = [] { return kSeeds[random_bits() % kSeeds.size()]; };
  std::string text = any_seed();
  for (auto left = random_bits() % 4; left > 0; --left) {
    const size_t at = random_bits() % (text.size() + 1);
    const size_t repeats = random_bits() % 8 ? 1 : random_bits() % 400;
    const auto change = random_bits() % 4;
    if (change == 0) text.insert(at, repeats, kBytes[random_bits() % sizeof kBytes]);
    if (change == 1) text.erase(at, repeats);
    if (change == 2) text.insert(at, any_seed());
    if (change == 3) text.insert(at, 1, char(random_bits()));
  }
  return text;
}

// With no terminator after the text, so that a sanitizer sees any read past its end.
class OneCell : public RawTable {
 public:
  explicit OneCell(const std::string& text) : RawTable(1), bytes_(text.begin(), text.end()) {}

  void cells(size_t, size_t, size_t, Cell* out) const override {
    *out = Cell::of_text({bytes_.data(), bytes_.size()});
  }

 private:
  std::vector<char> bytes_;
};

std::vector<Schema> one_schema_of_each_kind() {
  using enum Derived::Kind;
  std::vector<Schema> schemas;
  const auto add = [&](Column column, std::vector<Derived> derived = {}) {
    schemas.emplace_back(std::vector{std::move(column)}, std::move(derived));
  };
  for (const char mark : {'.', ','}) add({"number", ColumnKind::number, {}, {mark}});
  for (const auto order : {DateOrder::open, DateOrder::dmy, DateOrder::mdy, DateOrder::ymd})
    add({"date", ColumnKind::date, {}, {0, order}}, {{hour, 0}, {weekday, 0}, {season, 0}});
  add({"category", ColumnKind::category, kSeeds});
  add({"text", ColumnKind::text, {"late", "fee", "東"}}, {{word_score, 0, {1, 2, 3}, 0}});
  return schemas;
}

bool reads(const Schema& schema, const std::string& text) {
  const OneCell table(text);
  std::vector<double> features(schema.width());
  try {
    RawInput(schema, table).read(0, 1, features.data());
  } catch (const UnreadableCell&) {
    return false;
  }
  if (schema.level_count(0) > 0) CHECK(std::isnan(features[0]) || features[0] < kSeeds.size());
  return !std::isnan(features[0]);
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count == 3);
  random_bits.seed(std::stoul(arguments[2]));
  const size_t rounds = std::stoul(arguments[1]);
  for (const Schema& schema : one_schema_of_each_kind()) {
    size_t read = 0;
    for (size_t round = 0; round < rounds; ++round) read += reads(schema, mutant());
    std::printf("%s: %zu of %zu read\n", schema.columns()[0].name.c_str(), read, rounds);
    CHECK(read > rounds / 100);
  }
}
