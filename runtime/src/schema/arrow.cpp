#include "schema/arrow.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <span>
#include <utility>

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

using Limbs = std::array<uint32_t, 8>;  // of an integer of up to 256 bits, the lowest first

// Divided by 10^scale, and rounded as its text would be.
double through_text(Limbs limbs, int scale) {
  constexpr uint64_t kBillion = 1'000'000'000;
  char text[96];  // 81 digits, and an exponent
  char *const exponent = text + 81, *start = exponent;
  do {
    uint64_t rest = 0;
    for (size_t l = limbs.size(); l-- > 0; rest %= kBillion) {
      rest = rest << 32 | limbs[l];
      limbs[l] = uint32_t(rest / kBillion);
    }
    for (int d = 0; d < 9; ++d, rest /= 10) *--start = char('0' + rest % 10);
  } while (limbs != Limbs{});
  *exponent = 'e';
  *std::to_chars(exponent + 1, std::end(text), -scale).ptr = '\0';
  return std::strtod(start, nullptr);
}

// An integer of `count` limbs, divided by 10^scale.
Cell from_wide(const void* values, size_t index, size_t count, bool is_signed, int scale) {
  constexpr int kLargestExactPower = 22;
  Limbs limbs = {};
  for (size_t l = 0; l < count; ++l) limbs[l] = item<uint32_t>(values, index * count + l);
  const int sign = is_signed && limbs[count - 1] >> 31 ? -1 : 1;
  for (uint64_t l = 0, carry = 1; l < count && sign < 0; ++l, carry >>= 32)
    limbs[l] = uint32_t(carry += uint32_t(~limbs[l]));
  const bool is_short = limbs == Limbs{limbs[0], limbs[1]};
  const uint64_t low = uint64_t(limbs[1]) << 32 | limbs[0];
  if (is_short && low >> 63 == 0 && scale == 0) return Cell::of_integer(sign * int64_t(low));
  if (is_short && low >> 53 == 0 && scale >= 0 && scale <= kLargestExactPower)
    return Cell::of_number(sign * double(low) / std::pow(10.0, scale));
  return Cell::of_number(sign * through_text(limbs, scale));
}

// A number in a type's format. Longer ones belong to no real type.
std::optional<int> take_count(Scanner& in, size_t most_digits) {
  const std::string_view digits = in.digits();
  if (digits.empty() || digits.size() > most_digits) return {};
  return value_of(digits);
}

// A count of pairs, and then each key and value after its size.
std::map<std::string, std::string> read_metadata(const char* bytes) {
  std::map<std::string, std::string> pairs;
  if (!bytes) return pairs;
  const auto take_size = [&] { return item<uint32_t>(std::exchange(bytes, bytes + 4), 0); };
  const auto take_text = [&] {
    const size_t size = take_size();
    return std::string(std::exchange(bytes, bytes + size), size);
  };
  for (auto left = take_size(); left > 0; --left) {
    const std::string key = take_text();
    pairs[key] = take_text();
  }
  return pairs;
}

Field field_of(const Type& type, const std::optional<std::string>& name) {
  const bool is_dictionary = type.dictionary != nullptr;
  return {name.value_or(type.name ? type.name : ""), is_dictionary,
          is_dictionary && (type.flags & kOrderedFlag),
          read_metadata(is_dictionary ? type.dictionary->metadata : type.metadata)};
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

  // `column` is its name, for a message.
  void run(const std::string& column) const {
    if (!decode(type_.format))
      fail("Column '", column, "' has an Arrow type, '", type_.format,
           "', that is not text, a date or a number");
    if (!type_.dictionary) return;
    for (Cell& cell : out_) {
      if (cell.type == Cell::Type::missing) continue;
      const bool is_code = cell.type == Cell::Type::integer && cell.integer >= 0 &&
                           cell.integer < array_.dictionary->length;
      if (!is_code) fail("Column '", column, "' has a code that its Arrow dictionary lacks");
      Decoder(*type_.dictionary, *array_.dictionary, size_t(cell.integer), {&cell, 1}).run(column);
    }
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
    switch (format.size() == 1 ? format[0] : 0) {  // clang-format off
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
    }  // clang-format on
    if (format == "vu" || format == "vz")
      return each([&](size_t i) { return from_view(array_, i); });
    if (format.starts_with("w:")) return decode_fixed({format.substr(2)});
    if (format.starts_with("d:")) return decode_decimals({format.substr(2)});
    if (format.starts_with('t') && format.size() >= 3) return decode_times(format);
    if (format != "_pli128" && format != "_plu128") return false;  // Polars' own
    return decode_wide(128, format[3] == 'i', 0);
  }

  bool decode_fixed(Scanner in) const {
    const auto size = take_count(in, 9);
    const auto* bytes = static_cast<const char*>(array_.buffers[1]);
    return size &&
           each([&](size_t i) { return Cell::of_text({bytes + i * *size, size_t(*size)}); });
  }

  bool decode_wide(int bits, bool is_signed, int scale) const {
    return each([&](size_t i) {
      return from_wide(array_.buffers[1], i, size_t(bits) / 32, is_signed, scale);
    });
  }

  // precision,scale[,bits]
  bool decode_decimals(Scanner in) const {
    if (!take_count(in, 2) || !in.take(',')) return false;
    const int sign = in.take('-') ? -1 : 1;
    const auto scale = take_count(in, 3), bits = in.take(',') ? take_count(in, 3) : 128;
    const bool is_known = bits == 32 || bits == 64 || bits == 128 || bits == 256;
    return scale && is_known && decode_wide(*bits, true, sign * *scale);
  }

  bool decode_times(std::string_view format) const {
    const char family = format[1], unit = format[2];
    const std::string_view name = format.substr(std::min<size_t>(4, format.size()));  // tsu:ZONE
    const Zone zone = zone_named(name);
    const auto moment = [=](int64_t ticks) {
      return Cell::of_moment(to_seconds(ticks, unit), zone, name);
    };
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
    Decoder(chunk.type, chunk.array, chunk.offset + first - start, {out, size}).run(field.name);
    first += size;
    out += size;
    count -= size;
  }
}

ChunkedColumn ChunkedColumn::dictionary() const {
  ChunkedColumn levels;
  levels.field = {.name = field.name, .metadata = field.metadata};
  if (chunks_.empty() || !field.is_dictionary) return levels;
  const Chunk& chunk = *chunks_[0];
  const Array& array = *chunk.array.dictionary;
  levels.append({chunk.type_owner, chunk.array_owner, *chunk.type.dictionary, array, 0},
                size_t(array.length));
  return levels;
}

void ChunkedColumn::append(const Chunk& chunk, size_t rows) {
  if (rows == 0) return;
  chunks_.push_back(std::make_shared<const Chunk>(chunk));
  ends_.push_back(size() + rows);
}

Reader::Reader(Stream& stream, const std::optional<std::string>& column)
    : stream_(owned(stream)), type_(owned<Type>()), column_(column) {
  stream.release = nullptr;
  if (!stream_->release) fail("The Arrow stream has already been read");
  check(stream_->get_type(stream_.get(), type_.get()));
  if (!column && std::string_view(type_->format) != "+s")
    fail("The Arrow stream holds one column, but a table is needed");
}

void Reader::check(int status) const {
  if (status == 0) return;
  const char* reason = stream_->get_last_error(stream_.get());
  fail(reason ? reason : std::strerror(status));
}

size_t Reader::unread_rows() {
  while (!batch_ || (batch_->release && taken_ == size_t(batch_->length))) {
    batch_ = owned<Array>();
    taken_ = 0;
    check(stream_->get_next(stream_.get(), batch_.get()));
  }
  return batch_->release ? size_t(batch_->length) - taken_ : 0;
}

std::vector<ChunkedColumn> Reader::read(size_t most) {
  std::vector<ChunkedColumn> columns(column_ ? 1 : size_t(type_->child_count));
  const auto type_of = [&](size_t j) { return column_ ? type_.get() : type_->children[j]; };
  for (size_t j = 0; j < columns.size(); ++j) columns[j].field = field_of(*type_of(j), column_);
  while (most > 0 && unread_rows() > 0) {
    const size_t rows = std::min(most, unread_rows());
    for (size_t j = 0; j < columns.size(); ++j) {
      const Array& array = column_ ? *batch_ : *batch_->children[j];
      const size_t offset = taken_ + (column_ ? 0 : size_t(batch_->offset));
      columns[j].append({type_, batch_, *type_of(j), array, offset}, rows);
    }
    taken_ += rows;
    most -= rows;
  }
  return columns;
}

}  // namespace pfnrt::arrow
