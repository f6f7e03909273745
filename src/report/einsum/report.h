#pragma once

#include "einsum/plan.h"
#include "output/style.h"

namespace shardline {

std::string einsum_text(const EinsumQuestion& question, const EinsumAnswer& answer, Style style);
std::string einsum_json(const EinsumQuestion& question, const EinsumAnswer& answer);

}  // namespace shardline
