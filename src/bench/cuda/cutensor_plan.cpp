#include "bench/cuda/cutensor_plan.h"

#ifdef SHARDLINE_CUTENSOR

#include <cutensor.h>

#include <algorithm>

#include "base/format.h"

namespace shardline::gpu {
namespace {

constexpr std::uint32_t kAlignment = 256;  // of cudaMalloc

struct UnsupportedStep : std::runtime_error {
  using std::runtime_error::runtime_error;
};

void check_tensor(cutensorStatus_t status, std::string_view action) {
  if (status == CUTENSOR_STATUS_SUCCESS) return;
  const std::string message =
      fmt::format("cuTENSOR failed to {}: {}", action, cutensorGetErrorString(status));
  if (status == CUTENSOR_STATUS_NOT_SUPPORTED) throw UnsupportedStep(message);
  throw std::runtime_error(message);
}

struct TensorModes {
  std::vector<std::int32_t> modes;
  Owned<cutensorTensorDescriptor_t, cutensorDestroyTensorDescriptor> descriptor;
};

/// Each loop of the contraction is a mode of the tensors in which it has a stride.
TensorModes describe_tensor(cutensorHandle_t handle, const StridedContraction& shape, Element element,
                            decltype(LabelGroup::a_stride) LabelGroup::* strides_of) {
  std::vector<std::tuple<std::int64_t, std::int64_t, std::int32_t>> loops;
  std::int32_t next_mode = 'a';
  for (const LabelGroup* group : {&shape.batch, &shape.m, &shape.n, &shape.k}) {
    for (std::size_t i = 0; i < static_cast<std::size_t>(group->count); ++i, ++next_mode) {
      if ((group->*strides_of)[i] != 0)
        loops.emplace_back((group->*strides_of)[i], group->size[i], next_mode);
    }
  }
  std::sort(loops.begin(), loops.end());  // cuTENSOR lists the smallest stride first
  TensorModes tensor;
  std::vector<std::int64_t> sizes;
  std::vector<std::int64_t> strides;
  for (const auto& [stride, size, mode] : loops) {
    strides.push_back(stride);
    sizes.push_back(size);
    tensor.modes.push_back(mode);
  }
  cutensorTensorDescriptor_t descriptor = nullptr;
  check_tensor(cutensorCreateTensorDescriptor(
                   handle, &descriptor, static_cast<std::uint32_t>(sizes.size()), sizes.data(),
                   strides.data(), element == Element::fp32 ? CUTENSOR_R_32F : CUTENSOR_R_16BF, kAlignment),
               "describe a tensor");
  tensor.descriptor.reset(descriptor);
  return tensor;
}

class TensorStep {
 public:
  TensorStep(cutensorHandle_t handle, const StridedContraction& shape, Element element)
      : a_(describe_tensor(handle, shape, element, &LabelGroup::a_stride)),
        b_(describe_tensor(handle, shape, element, &LabelGroup::b_stride)),
        c_(describe_tensor(handle, shape, element, &LabelGroup::c_stride)) {
    cutensorOperationDescriptor_t operation = nullptr;
    check_tensor(cutensorCreateContraction(handle, &operation, a_.descriptor.get(), a_.modes.data(),
                                           CUTENSOR_OP_IDENTITY, b_.descriptor.get(), b_.modes.data(),
                                           CUTENSOR_OP_IDENTITY, c_.descriptor.get(), c_.modes.data(),
                                           CUTENSOR_OP_IDENTITY, c_.descriptor.get(), c_.modes.data(),
                                           CUTENSOR_COMPUTE_DESC_32F),
                 "describe a contraction");
    operation_.reset(operation);
    cutensorPlanPreference_t preference = nullptr;
    check_tensor(
        cutensorCreatePlanPreference(handle, &preference, CUTENSOR_ALGO_DEFAULT, CUTENSOR_JIT_MODE_NONE),
        "set its preferences");
    preference_.reset(preference);
    check_tensor(cutensorEstimateWorkspaceSize(handle, operation, preference, CUTENSOR_WORKSPACE_DEFAULT,
                                               &workspace_bytes_),
                 "size its workspace");
    workspace_ = allocate_bytes(workspace_bytes_);
    cutensorPlan_t plan = nullptr;
    check_tensor(cutensorCreatePlan(handle, &plan, operation, preference, workspace_bytes_),
                 "plan a contraction");
    plan_.reset(plan);
  }

  void run(cutensorHandle_t handle, const void* a, const void* b, void* c) const {
    const float alpha = 1;
    const float beta = 0;
    check_tensor(cutensorContract(handle, plan_.get(), &alpha, a, b, &beta, c, c, workspace_.get(),
                                  workspace_bytes_, nullptr),
                 "contract");
  }

 private:
  TensorModes a_;
  TensorModes b_;
  TensorModes c_;
  Owned<cutensorOperationDescriptor_t, cutensorDestroyOperationDescriptor> operation_;
  Owned<cutensorPlanPreference_t, cutensorDestroyPlanPreference> preference_;
  std::uint64_t workspace_bytes_ = 0;
  DeviceMemory workspace_;
  Owned<cutensorPlan_t, cutensorDestroyPlan> plan_;
};

struct TensorPlan {
  Owned<cutensorHandle_t, cutensorDestroy> handle;
  std::vector<TensorStep> steps;
};

}  // namespace

std::optional<std::string> cutensor_version() {
  const std::size_t number = cutensorGetVersion();
  return fmt::format("{}.{}.{}", number / 10000, number / 100 % 100, number % 100);
}

Work cutensor_work(const EinsumRun& run) {
  const std::vector<Launch>& launches = run.plan().launches;
  if (!std::all_of(launches.begin(), launches.end(), multiplies_matrices)) return {};
  const auto plan = std::make_shared<TensorPlan>();
  try {
    cutensorHandle_t handle = nullptr;
    check_tensor(cutensorCreate(&handle), "start");
    plan->handle.reset(handle);
    for (const Launch& launch : launches) {
      plan->steps.emplace_back(handle, std::get<ContractCall>(launch.call).shape, run.element());
    }
  } catch (const UnsupportedStep& error) {
    show_progress("");
    fmt::print(stderr, "{}; that baseline is left out\n", error.what());
    return {};
  }
  return [plan, &run] {
    for (std::size_t i = 0; i < plan->steps.size(); ++i) {
      const Launch& launch = run.plan().launches[i];
      plan->steps[i].run(plan->handle.get(), run.buffer(launch.a), run.buffer(launch.b),
                         run.buffer(launch.c));
    }
  };
}

}  // namespace shardline::gpu

#else

namespace shardline::gpu {

std::optional<std::string> cutensor_version() { return std::nullopt; }
Work cutensor_work(const EinsumRun& /*run*/) { return {}; }

}  // namespace shardline::gpu

#endif
