// Each member has an order of the columns, an order of the classes and a transform.
#pragma once

#include "recipes/recipe.h"

namespace pfnrt::tabicl {

// With the same seed and settings, the first view's members are those of the authors' package.
std::vector<Member> draw_members(const MemberRequest& request);

}  // namespace pfnrt::tabicl
