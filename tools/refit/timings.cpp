#include "timings.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "input/measurements/measured_runs.h"
#include "input/measurements/timing_csv.h"
#include "validate/run_comparison.h"

namespace shardline {
namespace {

using SamplesByGpu = std::map<std::string, std::vector<Sample>>;

/// Training spends its time in large 16-bit products.
double product_weight(const MatmulShape& shape) {
  const bool large = std::min({shape.m, shape.n, shape.k}) >= 1024;
  if (width_of(shape.dtype) == 2) return large ? 3 : 1;
  return large ? 1.5 : 0.1;
}

bool is_fp32_kernel(const Sample& sample) {
  if (const auto* shape = std::get_if<MatmulShape>(&sample.work)) return shape->dtype == DType::fp32;
  const auto* call = std::get_if<StreamingCall>(&sample.work);
  return call != nullptr && call->dtype == DType::fp32;
}

bool is_on_preset_network(const Sample& sample, FitLevel level) {
  const auto* call = std::get_if<CollectiveTest>(&sample.work);
  if (call == nullptr) return true;
  if (level == FitLevel::nic) return sample.network == "rdma-8x400g";
  return sample.network == "nvlink" && call->collective != Collective::send_recv;
}

std::string kind_of_sample(const Sample& sample) {
  if (const auto* call = std::get_if<CollectiveTest>(&sample.work))
    return std::string(name_of(call->collective));
  if (const auto* call = std::get_if<AttentionCall>(&sample.work))
    return call->shape.backward ? "bwd" : "fwd";
  const auto* shape = std::get_if<MatmulShape>(&sample.work);
  if (shape == nullptr) return "streaming";
  return fmt::format("{}{}", name_of(shape->dtype), product_weight(*shape) > 1 ? "-large" : "");
}

void weigh(std::vector<Sample>& samples) {
  std::map<std::string, double> counts;
  for (const Sample& sample : samples) ++counts[kind_of_sample(sample)];
  for (Sample& sample : samples) {
    if (std::holds_alternative<StreamingCall>(sample.work)) sample.weight = 0.25;
    if (const auto* shape = std::get_if<MatmulShape>(&sample.work)) sample.weight = product_weight(*shape);
    if (std::holds_alternative<CollectiveTest>(sample.work))
      sample.weight = 1 / counts[kind_of_sample(sample)];
  }
}

EnumMap<FitLevel, SamplesByGpu> load_timings(const std::string& folder, const PresetSet& set) {
  EnumMap<FitLevel, SamplesByGpu> levels;
  std::map<std::string, int> skipped;
  std::vector<std::string> warnings;
  for (const char* name : {"gemm.csv", "memory_bound.csv", "attention.csv", "collectives.csv"}) {
    for (const Sample& sample :
         read_timing_csv(read_text_file(folder + "/" + name, kMaxMeasurementBytes), warnings)) {
      if (!set.clusters.contains(sample.gpu)) {
        ++skipped[sample.gpu];
        continue;
      }
      const FitLevel level = level_of(set.clusters.at(sample.gpu), sample);
      if (is_on_preset_network(sample, level)) levels[level][sample.gpu].push_back(sample);
    }
  }
  for (const auto& [gpu, rows] : skipped) fmt::print("{} has no preset: {} rows skipped\n", gpu, rows);
  for (const std::string& warning : warnings) fmt::print("{}\n", warning);
  return levels;
}

std::string errors_text(const Cluster& cluster, std::span<const Sample> samples) {
  if (samples.empty()) return "no rows";
  Mean all;
  std::map<std::string, Mean> kinds;
  for (const Sample& sample : samples) {
    const double error = std::abs(predict_seconds(cluster, sample) / sample.seconds - 1);
    all.add(error);
    kinds[kind_of_sample(sample)].add(error);
  }
  std::vector<std::string> parts;
  for (const auto& [kind, mean] : kinds) parts.push_back(fmt::format("{} {:.1f}%", kind, 100 * mean.value()));
  return fmt::format("{:5.1f}% on {} rows ({})", 100 * all.value(), all.count, join(parts));
}

void refit_gpu(PresetSet& set, const std::string& name, FitLevel level, std::vector<Sample> samples) {
  Cluster& cluster = set.clusters.at(name);
  const std::optional<std::string> sibling = sibling_of(name, level);
  if (samples.empty() && !sibling) return;
  weigh(samples);
  std::vector<Sample> used = samples;
  if (sibling) {
    copy_constants(set.clusters.at(*sibling), cluster, level);
    // The sibling's 16-bit kernels say more about training than this GPU's own fp32 ones.
    std::erase_if(used, is_fp32_kernel);
  }
  fit_level(cluster, level, used, kRefitStiffness);
  set.note_fitted("clusters", name, constants_of(cluster, level));
  fmt::print("  {:<12}{}{}\n  {:<12}{}\n", name, errors_text(cluster, samples),
             sibling ? ", from " + *sibling : "", "", constants_text(constants_of(cluster, level)));
}

}  // namespace

void refit_timings(const std::string& folder, PresetSet& set) {
  EnumMap<FitLevel, SamplesByGpu> levels = load_timings(folder, set);
  for (const FitLevel level : {FitLevel::kernels, FitLevel::attention, FitLevel::nvlink, FitLevel::nic}) {
    fmt::print("\n{}\n", name_of(level));
    for (const bool copies : {false, true}) {
      for (const auto& [name, cluster] : set.clusters) {
        if (sibling_of(name, level).has_value() == copies) refit_gpu(set, name, level, levels[level][name]);
      }
    }
  }
}

}  // namespace shardline
