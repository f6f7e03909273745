#include "bench/kernels/contraction_layout.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/error.h"

namespace shardline::gpu {
namespace {

struct Label {
  std::int64_t size;
  std::int64_t a;  // this and the next two: strides
  std::int64_t b;
  std::int64_t c;
};
using Labels = std::vector<Label>;
using Stride = std::int64_t Label::*;

/// Without those of size 1, whose strides mean nothing.
Labels labels_of(const LabelGroup& group) {
  if (group.count < 0 || group.count > LabelGroup::kMost) {
    throw InputError("a contraction has " + std::to_string(group.count) +
                     " labels in one role, and the kernels take " + std::to_string(LabelGroup::kMost) +
                     "; merge neighbouring labels");
  }
  Labels labels;
  for (std::size_t i = 0; std::cmp_less(i, group.count); ++i) {
    if (group.size[i] != 1)
      labels.push_back({group.size[i], group.a_stride[i], group.b_stride[i], group.c_stride[i]});
  }
  return labels;
}

constexpr std::int64_t kAbsent = std::numeric_limits<std::int64_t>::max();

std::int64_t spacing(const Label& label, Stride stride) {
  return label.*stride == 0 ? kAbsent : std::abs(label.*stride);
}

std::int64_t closest(const Labels& labels, Stride stride) {
  std::int64_t least = kAbsent;
  for (const Label& label : labels) least = std::min(least, spacing(label, stride));
  return least;
}

/// Puts the smallest `stride` innermost, and merges neighbours that all three tensors hold as one run.
void arrange(Labels& labels, Stride stride) {
  std::ranges::sort(labels, std::greater{}, [&](const Label& label) { return spacing(label, stride); });
  Labels merged;
  for (Label label : labels) {
    if (!merged.empty() && merged.back().a == label.a * label.size &&
        merged.back().b == label.b * label.size && merged.back().c == label.c * label.size) {
      label.size *= merged.back().size;
      merged.pop_back();
    }
    merged.push_back(label);
  }
  labels = merged;
}

/// Whether a tensor is made of whole packs along the innermost label of `along`, given an aligned start.
bool is_packed(const Labels& along, const Labels& across, const Labels& batch, Stride stride, int pack) {
  if (along.empty() || along.back().*stride != 1 || along.back().size % pack != 0) return false;
  for (const Labels* labels : {&along, &across, &batch}) {
    for (const Label& label : *labels) {
      if (&label != &along.back() && label.*stride % pack != 0) return false;
    }
  }
  return true;
}

OperandWalk walk_of(const Labels& batch, const Labels& own, const Labels& k, Stride stride, int pack,
                    bool aligned) {
  const auto innermost = [&](const Labels& labels) {
    return labels.empty() ? kAbsent : spacing(labels.back(), stride);
  };
  const bool along_k = innermost(k) <= innermost(own);
  return {along_k, aligned && is_packed(along_k ? k : own, along_k ? own : k, batch, stride, pack)};
}

/// Returns the product of the sizes.
std::int64_t write_group(const Labels& labels, LabelGroup& group) {
  std::int64_t product = 1;
  group.count = static_cast<int>(labels.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    group.size[i] = labels[i].size;
    group.a_stride[i] = labels[i].a;
    group.b_stride[i] = labels[i].b;
    group.c_stride[i] = labels[i].c;
    product *= labels[i].size;
  }
  return product;
}

}  // namespace

ContractionLayout lay_out(const StridedContraction& shape, int pack, Alignments aligned) {
  Labels batch = labels_of(shape.batch);
  Labels m = labels_of(shape.m);
  Labels n = labels_of(shape.n);
  Labels k = labels_of(shape.k);
  ContractionLayout layout;
  layout.swapped = closest(m, &Label::c) < closest(n, &Label::c);
  if (layout.swapped) {
    std::swap(m, n);
    std::swap(aligned.a, aligned.b);
    for (Labels* labels : {&batch, &m, &n, &k}) {
      for (Label& label : *labels) std::swap(label.a, label.b);
    }
  }
  // An operand that is read along k leaves the order of its own labels to C.
  const bool a_along_k = closest(k, &Label::a) <= closest(m, &Label::a);
  const bool b_along_k = closest(k, &Label::b) <= closest(n, &Label::b);
  arrange(batch, &Label::c);
  arrange(m, a_along_k ? &Label::c : &Label::a);
  arrange(n, b_along_k ? &Label::c : &Label::b);
  arrange(k, a_along_k ? &Label::a : &Label::b);
  // A step along k stays within its innermost label, so a tiny one would leave the tiles nearly empty.
  if (!k.empty() && k.back().size < pack) std::swap(k.back(), *std::ranges::max_element(k, {}, &Label::size));
  layout.a = walk_of(batch, m, k, &Label::a, pack, aligned.a);
  layout.b = walk_of(batch, n, k, &Label::b, pack, aligned.b);
  layout.c_wide = aligned.c && is_packed(n, m, batch, &Label::c, pack);
  layout.batch = write_group(batch, layout.labels.batch);
  layout.m = write_group(m, layout.labels.m);
  layout.n = write_group(n, layout.labels.n);
  layout.k = write_group(k, layout.labels.k);
  return layout;
}

}  // namespace shardline::gpu
