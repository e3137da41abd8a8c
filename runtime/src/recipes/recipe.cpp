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

}  // namespace pfnrt
