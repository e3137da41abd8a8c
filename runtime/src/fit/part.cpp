#include "fit/part.h"

#include "parts/forest/forest.h"
#include "parts/student/student.h"

namespace pfnrt {

std::shared_ptr<const Part> read_part(std::string_view name, RecordReader& record) {
  if (name == Student::kName) return std::make_shared<Student>(student::Weights::read(record));
  if (name == Forest::kName || name == Forest::kNameWithPairs)
    return Forest::read(record, name == Forest::kNameWithPairs);
  fail<DamagedFile>("The fit's part, '", name, "', is newer than this release: upgrade pfnrt");
}

}  // namespace pfnrt
