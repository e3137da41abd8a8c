#include "recipes/recipe.h"

#include "error.h"

namespace pfnrt {

// Each is defined in its own folder.
extern const Recipe kPaperRecipe, kHeadStartRecipe, kTandemRecipe, kRegressionRecipe;

const Recipe& find_recipe(std::string_view name) {
  for (const Recipe* recipe :
       {&kPaperRecipe, &kHeadStartRecipe, &kTandemRecipe, &kRegressionRecipe})
    if (recipe->name == name) return *recipe;
  fail<DamagedFile>("The model's recipe, '", name, "', is newer than this release: upgrade pfnrt");
}

std::vector<Member> Member::read_all(RecordReader& record) {
  std::vector<Member> members;
  for (auto left = record.value<uint64_t>(); left > 0; --left)
    members.push_back(
        {record.value<uint32_t>(), record.value<uint32_t>(), record.value<uint32_t>()});
  return members;
}

void Member::write_all(std::span<const Member> members, RecordWriter& record) {
  record.value<uint64_t>(members.size());
  for (const Member& member : members)
    for (const uint32_t field : {member.class_shift, member.feature_shift, member.alternate})
      record.value(field);
}

}  // namespace pfnrt
