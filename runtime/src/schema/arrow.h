// Columns that arrive through the Arrow C data interface, read in place.
#pragma once

#include <memory>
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
  bool is_dictionary, is_ordered;
};

struct Chunk;

// A type that has no meaning as a cell, such as a list, is an error only when a cell is read.
class ChunkedColumn : public Source {
 public:
  size_t size() const override { return ends_.empty() ? 0 : ends_.back(); }
  void cells(size_t first, size_t count, Cell* out) const override;

  // The first chunk's dictionary, whole and in order.
  std::vector<Cell> dictionary() const;

 private:
  friend class Reader;
  std::vector<std::shared_ptr<const Chunk>> chunks_;
  std::vector<size_t> ends_;
};

// A stream of record batches, or of the chunks of one column.
class Reader {
 public:
  explicit Reader(Stream& stream);  // takes it over

  std::vector<Field> fields() const;

  // Whole batches, until there are `rows` rows or the stream ends.
  std::vector<ChunkedColumn> read(size_t rows);

 private:
  bool has_records() const;
  void check(int status) const;

  std::shared_ptr<Stream> stream_;
  std::shared_ptr<Type> type_;
  bool ended_ = false;
};

}  // namespace pfnrt::arrow
