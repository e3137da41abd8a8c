#include "engine/architecture.h"

#include "engine/column_row/network.h"
#include "engine/row_attention/network.h"
#include "size_limits.h"

namespace pfnrt {

std::unique_ptr<const Architecture> Architecture::read(const Sections& weights) {
  const std::string_view name = weights.has("architecture") ? weights.at("architecture").view()
                                                            : native::row_attention::kName;
  if (name == native::row_attention::kName)
    return std::make_unique<native::row_attention::Network>(weights);
  if (name == native::column_row::kName)
    return std::make_unique<native::column_row::Network>(weights);
  fail<DamagedFile>("The model's architecture, '", name,
                    "', is newer than this release: upgrade pfnrt");
}

size_t Architecture::read_size(RecordReader& record, const char* size_name, size_t least) {
  const size_t size = record.value<uint32_t>();
  require(size >= least && size <= kNetworkSizeLimit, "its sizes make no network");
  return named_sizes_[size_name] = size;
}

}  // namespace pfnrt
