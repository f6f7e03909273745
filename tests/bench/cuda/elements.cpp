#include <cuda_bf16.h>

#include "bench/cuda/stand_in.h"
#include "bench/emulator/emulator.h"

namespace shardline::stand_in {
namespace {

template <class T>
float read_checked(const T* at) {
  return emulator::admit_access(at, sizeof(T)) ? static_cast<float>(*at) : 0;
}

template <class T>
void write_checked(T* at, float value) {
  if (emulator::admit_access(at, sizeof(T))) *at = value;
}

}  // namespace

float read_element(gpu::Element element, const void* values, std::int64_t at) {
  return element == gpu::Element::fp32 ? read_checked(static_cast<const float*>(values) + at)
                                       : read_checked(static_cast<const __nv_bfloat16*>(values) + at);
}

void write_element(gpu::Element element, void* values, std::int64_t at, double value) {
  if (element == gpu::Element::fp32) {
    write_checked(static_cast<float*>(values) + at, static_cast<float>(value));
  } else {
    write_checked(static_cast<__nv_bfloat16*>(values) + at, static_cast<float>(value));
  }
}

}  // namespace shardline::stand_in
