#include "recipes/recipe.h"

#include "error.h"

namespace pfnrt {

// Each is defined in its own folder.
extern const Recipe kPaperRecipe, kHeadStartRecipe, kTandemRecipe, kRegressionRecipe, kTabIclRecipe,
    kTabIclRegressionRecipe, kTabPfnRecipe, kTabPfnRegressionRecipe;

const Recipe& find_recipe(std::string_view name) {
  for (const Recipe* recipe :
       {&kPaperRecipe, &kHeadStartRecipe, &kTandemRecipe, &kRegressionRecipe, &kTabIclRecipe,
        &kTabIclRegressionRecipe, &kTabPfnRecipe, &kTabPfnRegressionRecipe})
    if (recipe->name == name) return *recipe;
  fail<DamagedFile>("The model's recipe, '", name, "', is newer than this release: upgrade pfnrt");
}

std::vector<Member> Member::read_all(RecordReader& record) {
  std::vector<Member> members;
  for (auto left = record.value<uint64_t>(); left > 0; --left) {
    Member& member = members.emplace_back();
    for (uint32_t* field : {&member.class_shift, &member.feature_shift, &member.alternate})
      *field = record.value<uint32_t>();
    if (record.version() < 3) continue;
    member.column_order = record.array<uint32_t>();
    member.class_order = record.array<uint32_t>();
  }
  return members;
}

void Member::write_all(std::span<const Member> members, RecordWriter& record) {
  record.value<uint64_t>(members.size());
  for (const Member& member : members) {
    for (const uint32_t field : {member.class_shift, member.feature_shift, member.alternate})
      record.value(field);
    record.array(member.column_order);
    record.array(member.class_order);
  }
}

}  // namespace pfnrt
