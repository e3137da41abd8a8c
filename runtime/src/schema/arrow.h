// Columns that arrive through the Arrow C data interface, read in place.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "schema/cell.h"

namespace pfnrt::arrow {

// The layouts of these three are fixed by the interface.
struct Type {
  const char *format, *name, *metadata;
  int64_t flags, child_count;
  Type** children;
  Type* dictionary;
  void (*release)(Type*);
  void* private_data;
};

struct Array {
  int64_t length, null_count, offset, buffer_count, child_count;
  const void** buffers;
  Array** children;
  Array* dictionary;
  void (*release)(Array*);
  void* private_data;
};

struct Stream {
  int (*get_type)(Stream*, Type*);
  int (*get_next)(Stream*, Array*);
  const char* (*get_last_error)(Stream*);
  void (*release)(Stream*);
  void* private_data;
};

struct Field {
  std::string name;
  bool is_dictionary = false, is_ordered = false;
  std::map<std::string, std::string> metadata = {};  // of its values' type
};

struct Chunk;

// A type that has no meaning as a cell, such as a list, is an error only when a cell is read.
class ChunkedColumn : public Source {
 public:
  size_t size() const override { return ends_.empty() ? 0 : ends_.back(); }
  void cells(size_t first, size_t count, Cell* out) const override;

  // The first chunk's dictionary, whole and in order.
  ChunkedColumn dictionary() const;

  void append(const Chunk& chunk, size_t rows);

  Field field;

 private:
  std::vector<std::shared_ptr<const Chunk>> chunks_;
  std::vector<size_t> ends_;
};

// Takes over a stream of record batches, or of the chunks of the one `column` that is named.
class Reader {
 public:
  explicit Reader(Stream& stream, const std::optional<std::string>& column = {});

  // The next rows, which are fewer than `most` only at the stream's end.
  std::vector<ChunkedColumn> read(size_t most = SIZE_MAX);

 private:
  void check(int status) const;
  size_t unread_rows();  // of the batch, or else of the next that has any

  std::shared_ptr<Stream> stream_;
  std::shared_ptr<Type> type_;
  std::optional<std::string> column_;
  std::shared_ptr<Array> batch_;
  size_t taken_ = 0;  // of its rows
};

}  // namespace pfnrt::arrow
