#include "schema/arrow.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "error.h"
#include "schema/dates.h"
#include "schema/scanner.h"

namespace pfnrt::arrow {

struct Chunk {
  std::shared_ptr<const void> type_owner, array_owner;
  const Type& type;
  const Array& array;
  size_t offset;  // that the batch adds to the array's own
};

namespace {

constexpr int64_t kOrderedFlag = 1;

template <class T>
std::shared_ptr<T> owned(T moved = {}) {
  return {new T(moved), [](T* item) {
            if (item->release) item->release(item);
            delete item;
          }};
}

// Buffers need not be aligned.
template <class T>
T item(const void* buffer, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(buffer) + index * sizeof value, sizeof value);
  return value;
}

bool bit(const void* buffer, size_t index) {
  return item<uint8_t>(buffer, index / 8) >> index % 8 & 1;
}

double to_seconds(int64_t ticks, char unit) {
  if (unit == 's') return double(ticks);
  return ticks_to_seconds(ticks, unit == 'm' ? 1'000 : unit == 'u' ? 1'000'000 : 1'000'000'000);
}

double from_half(uint16_t bits) {
  const int exponent = bits >> 10 & 31, fraction = bits & 1023;
  const double size = exponent == 31  ? (fraction ? NAN : INFINITY)
                      : exponent == 0 ? std::ldexp(fraction, -24)
                                      : std::ldexp(1024 + fraction, exponent - 25);
  return bits >> 15 ? -size : size;
}

// An integer of `words` 64-bit words.
Cell from_wide(const void* values, size_t index, size_t words, bool is_signed) {
  const auto low = item<int64_t>(values, index * words);
  bool is_narrow = is_signed || low >= 0;
  double sum = 0;
  for (size_t w = words; w-- > 0;) {
    const auto word = item<int64_t>(values, index * words + w);
    is_narrow = is_narrow && (w == 0 || word == low >> 63);
    sum = sum * 0x1p64 + (is_signed && w == words - 1 ? double(word) : double(uint64_t(word)));
  }
  return is_narrow ? Cell::of_integer(low) : Cell::of_number(sum);
}

template <class Offset>
Cell from_offsets(const Array& array, size_t index) {
  const auto start = item<Offset>(array.buffers[1], index);
  const auto size = size_t(item<Offset>(array.buffers[1], index + 1) - start);
  if (size == 0) return Cell::of_text("");
  return Cell::of_text({static_cast<const char*>(array.buffers[2]) + start, size});
}

// Four words: the size, and then either the text itself or its prefix, buffer and offset.
Cell from_view(const Array& array, size_t index) {
  constexpr int32_t kLongestInline = 12;
  const char* view = static_cast<const char*>(array.buffers[1]) + 16 * index;
  const auto size = item<int32_t>(view, 0);
  if (size <= kLongestInline) return Cell::of_text({view + 4, size_t(size)});
  const auto* buffer = static_cast<const char*>(array.buffers[2 + item<int32_t>(view, 2)]);
  return Cell::of_text({buffer + item<int32_t>(view, 3), size_t(size)});
}

// Decodes a run of one array's slots.
class Decoder {
 public:
  Decoder(const Type& type, const Array& array, size_t first, std::span<Cell> out)
      : type_(type), array_(array), first_(size_t(array.offset) + first), out_(out) {}

  void run() const {
    if (!decode(type_.format))
      fail("Column '", type_.name ? type_.name : "", "' has an Arrow type, '", type_.format,
           "', that is not text, a date or a number");
    if (!type_.dictionary) return;
    for (Cell& cell : out_)
      if (cell.type != Cell::Type::missing)
        Decoder(*type_.dictionary, *array_.dictionary, size_t(cell.integer), {&cell, 1}).run();
  }

 private:
  bool each(const auto& cell_at) const {
    const void* valid = array_.null_count != 0 ? array_.buffers[0] : nullptr;
    for (size_t i = 0; i < out_.size(); ++i)
      out_[i] = !valid || bit(valid, first_ + i) ? cell_at(first_ + i) : Cell{};
    return true;
  }

  template <class T>
  bool values(const auto& to_cell) const {
    return each([&](size_t i) { return to_cell(item<T>(array_.buffers[1], i)); });
  }

  bool decode(std::string_view format) const {
    const auto integer = [](int64_t value) { return Cell::of_integer(value); };
    const auto number = [](double value) { return Cell::of_number(value); };
    switch (format[0]) {  // clang-format off
      case 'n': std::ranges::fill(out_, Cell{}); return true;
      case 'b': return each([&](size_t i) { return Cell::of_truth(bit(array_.buffers[1], i)); });
      case 'c': return values<int8_t>(integer);
      case 'C': return values<uint8_t>(integer);
      case 's': return values<int16_t>(integer);
      case 'S': return values<uint16_t>(integer);
      case 'i': return values<int32_t>(integer);
      case 'I': return values<uint32_t>(integer);
      case 'l': return values<int64_t>(integer);
      case 'L': return values<uint64_t>(Cell::of_unsigned);
      case 'e': return values<uint16_t>([&](uint16_t bits) { return number(from_half(bits)); });
      case 'f': return values<float>(number);
      case 'g': return values<double>(number);
      case 'u': case 'z': return each([&](size_t i) { return from_offsets<int32_t>(array_, i); });
      case 'U': case 'Z': return each([&](size_t i) { return from_offsets<int64_t>(array_, i); });
      case 'v': return each([&](size_t i) { return from_view(array_, i); });
      case 'w': return decode_fixed(size_t(value_of(format.substr(2))));
      case 'd': return decode_decimals(format);
      case 't': return decode_times(format);
    }                                                              // clang-format on
    if (format != "_pli128" && format != "_plu128") return false;  // Polars' own
    return each([&](size_t i) { return from_wide(array_.buffers[1], i, 2, format[3] == 'i'); });
  }

  bool decode_fixed(size_t size) const {
    const auto* bytes = static_cast<const char*>(array_.buffers[1]);
    return each([&](size_t i) { return Cell::of_text({bytes + i * size, size}); });
  }

  // d:precision,scale[,bits]
  bool decode_decimals(std::string_view format) const {
    Scanner in{format.substr(format.find(',') + 1)};
    const int scale = in.take('-') ? -value_of(in.digits()) : value_of(in.digits());
    const int bits = in.take(',') ? value_of(in.digits()) : 128;
    const double unit = std::pow(10.0, scale);
    return each([&](size_t i) {
      const Cell digits = bits == 32 ? Cell::of_integer(item<int32_t>(array_.buffers[1], i))
                                     : from_wide(array_.buffers[1], i, size_t(bits) / 64, true);
      return scale == 0 ? digits : Cell::of_number(digits.number / unit);
    });
  }

  bool decode_times(std::string_view format) const {
    const char family = format[1], unit = format[2];
    const auto moment = [unit](int64_t ticks) { return Cell::of_moment(to_seconds(ticks, unit)); };
    const auto span = [unit](int64_t ticks) { return Cell::of_number(to_seconds(ticks, unit)); };
    if (format == "tdD")
      return values<int32_t>([](int32_t days) { return Cell::of_moment(days * kSecondsADay); });
    if (family == 'd' || family == 's') return values<int64_t>(moment);
    if (format == "tts" || format == "ttm") return values<int32_t>(span);
    if (family == 't' || family == 'D') return values<int64_t>(span);
    struct Interval {
      int32_t months, days;
      int64_t nanoseconds;
    };
    return format == "tin" && values<Interval>([](Interval interval) {
             const double days = 30.0 * interval.months + interval.days;
             return Cell::of_number(days * kSecondsADay + to_seconds(interval.nanoseconds, 'n'));
           });
  }

  const Type& type_;
  const Array& array_;
  const size_t first_;
  const std::span<Cell> out_;
};

}  // namespace

void ChunkedColumn::cells(size_t first, size_t count, Cell* out) const {
  for (size_t c = size_t(std::ranges::upper_bound(ends_, first) - ends_.begin()); count > 0; ++c) {
    const Chunk& chunk = *chunks_[c];
    const size_t start = c ? ends_[c - 1] : 0, size = std::min(count, ends_[c] - first);
    Decoder(chunk.type, chunk.array, chunk.offset + first - start, {out, size}).run();
    first += size;
    out += size;
    count -= size;
  }
}

std::vector<Cell> ChunkedColumn::dictionary() const {
  if (chunks_.empty() || !chunks_[0]->type.dictionary) return {};
  const Chunk& chunk = *chunks_[0];
  std::vector<Cell> cells(size_t(chunk.array.dictionary->length));
  Decoder(*chunk.type.dictionary, *chunk.array.dictionary, 0, cells).run();
  return cells;
}

Reader::Reader(Stream& stream) : stream_(owned(stream)), type_(owned<Type>()) {
  stream.release = nullptr;
  if (!stream_->release) fail("The Arrow stream has already been read");
  check(stream_->get_type(stream_.get(), type_.get()));
}

bool Reader::has_records() const { return std::string_view(type_->format) == "+s"; }

void Reader::check(int status) const {
  if (status == 0) return;
  const char* reason = stream_->get_last_error(stream_.get());
  fail(reason ? reason : std::strerror(status));
}

std::vector<Field> Reader::fields() const {
  std::vector<Field> fields;
  for (int64_t j = 0; j < (has_records() ? type_->child_count : 1); ++j) {
    const Type& type = has_records() ? *type_->children[j] : *type_;
    const bool is_dictionary = type.dictionary != nullptr;
    fields.push_back(
        {type.name ? type.name : "", is_dictionary, is_dictionary && (type.flags & kOrderedFlag)});
  }
  return fields;
}

std::vector<ChunkedColumn> Reader::read(size_t rows) {
  std::vector<ChunkedColumn> columns(has_records() ? size_t(type_->child_count) : 1);
  for (size_t total = 0; total < rows && !ended_;) {
    const auto batch = owned<Array>();
    check(stream_->get_next(stream_.get(), batch.get()));
    ended_ = !batch->release;
    if (ended_ || batch->length == 0) continue;
    total += size_t(batch->length);
    for (size_t j = 0; j < columns.size(); ++j) {
      const Chunk chunk = has_records() ? Chunk{type_, batch, *type_->children[j],
                                                *batch->children[j], size_t(batch->offset)}
                                        : Chunk{type_, batch, *type_, *batch, 0};
      columns[j].chunks_.push_back(std::make_shared<const Chunk>(chunk));
      columns[j].ends_.push_back(total);
    }
  }
  return columns;
}

}  // namespace pfnrt::arrow
