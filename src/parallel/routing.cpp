#include "parallel/routing.h"

#include <algorithm>
#include <cmath>

namespace shardline {

// A token picks its groups by their best experts. So each picked group has one of its experts, and the others
// lie at random in those groups.
double chance_of_visit(const Moe& moe, Count targets) {
  const double groups = moe.groups.real();
  const double picked = std::min(moe.groups_per_token, moe.top_k).real();
  const double own = groups / targets.real();  // groups on a target
  if (own <= 1) {
    const double missed = (1 - own) * std::pow(1 - own / picked, moe.top_k.real() - picked);
    return picked / groups * (1 - missed);
  }
  double missed = 1;
  for (Count pick = 0; pick.real() < picked && missed > 0; ++pick)
    missed *= std::max(0.0, 1 - own / (groups - pick.real()));
  return 1 - missed;
}

}  // namespace shardline
