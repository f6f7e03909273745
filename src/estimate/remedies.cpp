#include "estimate/remedies.h"

#include <algorithm>
#include <tuple>

#include "base/format.h"
#include "estimate/estimate.h"
#include "parallel/divisors.h"

namespace shardline {
namespace {

/// How far a size is raised in search of a fit.
constexpr int kLargestFactor = 8;

class Search {
 public:
  Search(const Cluster& cluster, const Layout& layout)
      : cluster_(cluster), layout_(layout), plan_(layout.plan) {
    // Sizes that only follow from others must follow the change too.
    if (plan_.etp == plan_.tp || !layout.model.moe) plan_.etp = 0;
    if (plan_.shard == plan_.dp * plan_.cp) plan_.shard = 0;
  }

  std::vector<Remedy> run(Count max_micro_batch) {
    try_micro_batches_up_to(max_micro_batch);
    try_switches();
    for (Count zero = plan_.zero + 1; zero <= 3; ++zero) {
      if (attempt("zero", zero, [&](Plan& plan) { plan.zero = zero; })) break;
    }
    try_larger("tp", &Plan::tp);
    try_larger("pp", &Plan::pp);
    try_larger("cp", &Plan::cp);
    try_larger("ep", &Plan::ep);
    if (plan_.zero > 0) try_larger("gpus", &Plan::gpus);
    std::sort(found_.begin(), found_.end(), [](const Remedy& a, const Remedy& b) {
      return std::tie(a.seconds, a.key) < std::tie(b.seconds, b.key);
    });
    return std::move(found_);
  }

 private:
  template <class Value, class Change>
  bool attempt(std::string_view key, const Value& value, const Change& change) {
    Plan plan = plan_;
    plan.dp = 0;
    change(plan);
    try {
      const Layout layout = make_layout(layout_.model, layout_.framework, plan);
      if (broken_rules(cluster_, layout).size() > broken_rules(cluster_, layout_).size()) return false;
      const Footprint footprint = measure_footprint(layout);
      if (footprint.reserved_bytes() > usable_bytes(cluster_)) return false;
      found_.push_back({std::string(key), fmt::format("{}", value), layout.plan.dp,
                        footprint.reserved_bytes(), price_step(cluster_, layout, footprint).seconds});
      return true;
    } catch (const InputError&) {
      return false;  // the changed plan does not divide the model
    }
  }

  void try_micro_batches_up_to(Count largest) {
    const std::vector<Count> sizes = divisors_of(plan_.micro_batch * layout_.schedule.micro_batches);
    for (auto size = std::upper_bound(sizes.begin(), sizes.end(), largest); size != sizes.begin();) {
      --size;
      if (attempt("micro_batch", *size, [&](Plan& plan) { plan.micro_batch = *size; })) return;
    }
  }

  void try_switches() {
    for (const Recompute level : {Recompute::selective, Recompute::full}) {
      if (plan_.recompute < level &&
          attempt("recompute", name_of(level), [&](Plan& plan) { plan.recompute = level; }))
        break;
    }
    if (!plan_.sp && plan_.tp > 1) attempt("sp", true, [](Plan& plan) { plan.sp = true; });
    if (!plan_.fused_loss) attempt("fused_loss", true, [](Plan& plan) { plan.fused_loss = true; });
    if (plan_.zero == 3 && !plan_.reshard) attempt("reshard", true, [](Plan& plan) { plan.reshard = true; });
    if (plan_.vpp > 1) attempt("vpp", 1, [](Plan& plan) { plan.vpp = 1; });
    if (plan_.attention != AttentionKernel::flash) {
      attempt("attention", "flash", [](Plan& plan) { plan.attention = AttentionKernel::flash; });
    }
    if (plan_.schedule != Schedule::one_f_one_b) {
      attempt("schedule", "1f1b", [](Plan& plan) { plan.schedule = Schedule::one_f_one_b; });
    }
  }

  void try_larger(std::string_view key, Count Plan::* size) {
    if (size == &Plan::ep && !layout_.model.moe) return;
    for (Count factor = 2; factor <= kLargestFactor; factor *= 2) {
      const Count value = plan_.*size * factor;
      if (attempt(key, value, [&](Plan& plan) { plan.*size = value; })) return;
    }
  }

  const Cluster& cluster_;
  const Layout& layout_;
  Plan plan_;
  std::vector<Remedy> found_;
};

}  // namespace

std::vector<Remedy> find_remedies(const Cluster& cluster, const Layout& layout, Count max_micro_batch) {
  return Search(cluster, layout).run(max_micro_batch);
}

}  // namespace shardline
