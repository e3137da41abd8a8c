#include "engine/architecture.h"

#include "engine/column_row/network.h"
#include "engine/row_attention/network.h"

namespace pfnrt {

std::unique_ptr<const Architecture> Architecture::read(const Sections& weights) {
  const std::string_view name =
      weights.has("architecture") ? weights.at("architecture").view() : row_attention::kName;
  if (name == row_attention::kName) return std::make_unique<row_attention::Network>(weights);
  if (name == column_row::kName) return std::make_unique<column_row::Network>(weights);
  fail<DamagedFile>("The model's architecture, '", name,
                    "', is newer than this release: upgrade pfnrt");
}

}  // namespace pfnrt
