// Reads random Arrow columns: every type, sliced, with gaps, behind dictionaries and in batches.
// Each buffer has its exact size, so that a sanitizer sees any read past it. Arguments: rounds,
// seed.
#include <cstring>
#include <deque>
#include <random>
#include <utility>

#include "check.h"
#include "schema/arrow.h"
#include "schema/cell.h"

using namespace pfnrt;

namespace {

std::mt19937_64 random_bits;

size_t below(size_t end) { return random_bits() % end; }

struct Format {
  std::string name;
  size_t bits;  // of an item, an offset or a view
};

// clang-format off
const std::vector<Format> kFormats = {
    {"n", 0}, {"b", 1}, {"c", 8}, {"C", 8}, {"s", 16}, {"S", 16}, {"i", 32}, {"I", 32}, {"l", 64},
    {"L", 64}, {"e", 16}, {"f", 32}, {"g", 64}, {"u", 32}, {"z", 32}, {"U", 64}, {"Z", 64},
    {"vu", 128}, {"vz", 128}, {"w:0", 0}, {"w:5", 40}, {"d:9,2,32", 32}, {"d:18,-3,64", 64},
    {"d:38,0", 128}, {"d:38,9", 128}, {"d:76,0,256", 256}, {"d:76,76,256", 256}, {"tdD", 32},
    {"tdm", 64}, {"tts", 32}, {"ttn", 64}, {"tss:", 64}, {"tsu:UTC", 64}, {"tsn:Asia/Tokyo", 64},
    {"tsm:+05:30", 64}, {"tDm", 64}, {"tin", 128}, {"_pli128", 128}, {"_plu128", 128}};
// clang-format on

// Owns all that one stream points to.
class Producer {
 public:
  // `has_faults` allows codes that a dictionary lacks, and formats that no type has.
  explicit Producer(bool has_faults)
      : has_faults_(has_faults), format_(kFormats[below(kFormats.size())]) {
    if (has_faults && below(2)) misspell_format();
    arrow::Type* column = type(format_.name.c_str());
    if (below(3) == 0) {
      arrow::Type* const values = std::exchange(column, type("s"));
      column->dictionary = values;
    }
    column_type_ = column;
  }

  arrow::Stream stream() {
    const auto get_type = [](arrow::Stream* self, arrow::Type* out) {
      auto& producer = *static_cast<Producer*>(self->private_data);
      *out = *producer.type("+s");
      out->child_count = 1;
      out->children = &producer.column_type_;
      return 0;
    };
    const auto get_next = [](arrow::Stream* self, arrow::Array* out) {
      *out = below(4) ? static_cast<Producer*>(self->private_data)->batch() : arrow::Array{};
      return 0;
    };
    return {get_type, get_next, nullptr, [](arrow::Stream*) {}, this};
  }

  bool is_misspelled = false;
  std::vector<bool> gaps;  // the rows that the batches marked as null

 private:
  void misspell_format() {
    constexpr std::string_view kSigns = "0123456789,:-+dtswvu";
    std::string& name = format_.name;
    const size_t at = below(name.size() + 1);
    if (below(2)) name.erase(at, 1 + below(3));
    if (below(2))
      name.insert(std::min(at, name.size()), 1 + below(12), kSigns[below(kSigns.size())]);
    is_misspelled = true;
  }

  arrow::Type* type(const char* format) {
    arrow::Type& made = types_.emplace_back();
    made.format = format;
    made.release = [](arrow::Type*) {};
    return &made;
  }

  char* buffer(size_t size) {
    std::vector<char>& made = buffers_.emplace_back(size);
    const auto fill = below(4);  // all ones and all zeros are the edges of most types
    for (char& byte : made)
      byte = fill == 0 ? 0 : fill == 1 && below(8) ? char(-1) : char(random_bits());
    return made.data();
  }

  char* zeros(size_t size) { return buffers_.emplace_back(size).data(); }

  // Offsets and their text, or views and theirs.
  std::vector<const void*> texts(size_t items) {
    const size_t width = format_.bits / 8;
    const bool has_views = format_.name[0] == 'v';
    char* const index = zeros(width * (items + !has_views));
    int64_t end = 0;
    for (size_t i = 0; i < items; ++i) {
      const auto size = int32_t(below(20));
      const int32_t view[4] = {size, 0, 0, int32_t(end)};
      end += size;
      if (has_views) std::memcpy(index + i * width, view, width);
      if (!has_views) std::memcpy(index + (i + 1) * width, &end, width);
    }
    return {index, buffer(size_t(end))};
  }

  std::vector<const void*> values(size_t items) {
    constexpr size_t kWidestItem = 32;
    if (is_misspelled) return {zeros(kWidestItem * (items + 1)), nullptr};  // sound for any type
    if (format_.name.find_first_of("uzUZv") == 0) return texts(items);
    return {buffer((items * format_.bits + 7) / 8)};
  }

  arrow::Array* array(size_t length, const auto& make_buffers) {
    const size_t offset = below(11), items = offset + length;
    auto& pointers = pointers_.emplace_back(make_buffers(items));
    const bool has_gaps = below(2);
    pointers.insert(pointers.begin(), has_gaps ? buffer((items + 7) / 8) : nullptr);
    arrow::Array& made = arrays_.emplace_back();
    made.length = int64_t(length);
    made.null_count = has_gaps || below(2) ? -1 : 0;
    made.offset = int64_t(offset);
    made.buffers = pointers.data();
    made.release = [](arrow::Array*) {};
    return &made;
  }

  arrow::Array* column(size_t length) {
    const auto of_values = [&](size_t items) { return values(items); };
    if (!column_type_->dictionary) return array(length, of_values);
    const size_t levels = 1 + below(9);
    arrow::Array* const codes = array(length, [&](size_t items) {
      char* const made = zeros(2 * items);
      for (size_t i = 0; i < items; ++i) {
        const auto code = int16_t(has_faults_ && below(20) == 0 ? random_bits() : below(levels));
        std::memcpy(made + 2 * i, &code, 2);
      }
      return std::vector<const void*>{made};
    });
    codes->dictionary = array(levels, of_values);
    return codes;
  }

  arrow::Array batch() {
    arrow::Array made = *array(below(40), [](size_t) { return std::vector<const void*>{}; });
    arrow::Array* const child = column(size_t(made.offset + made.length));
    made.children = &children_.emplace_back(child);
    const auto* valid = static_cast<const uint8_t*>(child->buffers[0]);
    for (int64_t row = 0, at = made.offset + child->offset; row < made.length; ++row, ++at)
      gaps.push_back(valid && !(valid[at / 8] >> at % 8 & 1));
    return made;
  }

  const bool has_faults_;
  Format format_;
  arrow::Type* column_type_;
  std::deque<arrow::Type> types_;
  std::deque<arrow::Array> arrays_;
  std::deque<arrow::Array*> children_;
  std::deque<std::vector<char>> buffers_;
  std::deque<std::vector<const void*>> pointers_;
};

// Whether its cells could be read, which it does in pieces that straddle the batches.
bool reads(bool has_faults) try {
  Producer producer(has_faults);
  arrow::Stream stream = producer.stream();
  const arrow::ChunkedColumn column = arrow::Reader(stream).read().at(0),
                             levels = column.dictionary();
  CHECK(column.size() == producer.gaps.size());
  std::vector<Cell> cells(levels.size());
  levels.cells(0, cells.size(), cells.data());
  for (size_t first = 0; first < column.size(); first += cells.size()) {
    cells.assign(1 + below(column.size() - first), {});
    column.cells(first, cells.size(), cells.data());
    for (size_t i = 0; i < cells.size() && !producer.is_misspelled; ++i) {
      CHECK(!producer.gaps[first + i] || cells[i].type == Cell::Type::missing);
      CHECK(!describe(cells[i]).empty());
      CHECK(cells[i].type != Cell::Type::moment || std::isfinite(cells[i].number));
    }
  }
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

}  // namespace

int main(int count, char** arguments) {
  CHECK(count == 3);
  random_bits.seed(std::stoul(arguments[2]));
  const size_t rounds = std::stoul(arguments[1]);
  size_t refused = 0;
  for (size_t round = 0; round < rounds; ++round) {
    CHECK(reads(false));
    refused += !reads(true);
  }
  std::printf("%zu of %zu columns that might be faulty were refused\n", refused, rounds);
  CHECK(refused > rounds / 10);
}
