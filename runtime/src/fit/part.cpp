#include "fit/part.h"

namespace pfnrt {

std::shared_ptr<const Part> read_part(std::string_view name,
                                      [[maybe_unused]] RecordReader& record) {
  fail<DamagedFile>("The fit's part, '", name, "', is newer than this release: upgrade pfnrt");
}

}  // namespace pfnrt
