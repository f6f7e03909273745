#pragma once

// NeMo and Megatron-Bridge build on Megatron-Core, so their configs are read as its flags.

#include "launch/job/draft.h"
#include "launch/megatron/flags.h"

namespace shardline {

void add_nemo_config(const Value& document, MegatronFlags& flags, JobDraft& job);
void add_bridge_config(const Value& document, MegatronFlags& flags, JobDraft& job);

}  // namespace shardline
