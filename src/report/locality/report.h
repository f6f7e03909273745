#pragma once

#include "locality/locality.h"
#include "output/style.h"

namespace shardline {

std::string locality_text(const Locality& result, Style style);
std::string locality_json(const Locality& result);

}  // namespace shardline
