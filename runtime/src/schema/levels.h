// Finds a cell among a column's categories.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>

#include "schema/cell.h"

namespace pfnrt {

// A cell matches the category of its own spelling. Failing that, it matches one that differs only
// in spaces, Unicode form, case or type (7 for "007", True for "true"), if just one does.
// Failing that, a fraction matches one that may be the same number, rounded to float32.
class Levels {
 public:
  Levels() = default;
  explicit Levels(std::span<const std::string> names);

  std::optional<uint32_t> find(const Cell& cell) const;
  std::optional<uint32_t> find_exactly(std::string_view name) const { return exact_.find(name); }

 private:
  class Index {
   public:
    void add(std::string_view key, uint32_t code);
    std::optional<uint32_t> find(std::string_view key) const;  // none if two codes have the key

   private:
    struct Hash : std::hash<std::string_view> {
      using is_transparent = void;
    };
    std::unordered_map<std::string, std::optional<uint32_t>, Hash, std::equal_to<>> codes_;
  };

  std::optional<uint32_t> find_text(std::string_view text) const;
  std::optional<uint32_t> find_number(std::string_view name) const;
  std::optional<uint32_t> find_real(double number) const;

  Index exact_, canonical_, folded_, numbers_, moments_;
  Index by_short_name_, rounded_by_short_name_;  // all numbers; those that may have been rounded
};

}  // namespace pfnrt
