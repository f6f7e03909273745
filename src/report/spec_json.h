#pragma once

// Writes the structs of spec/ as the members of an open object, in the form that input/ reads back.

#include "graph/census.h"
#include "output/json_writer.h"
#include "spec/scenario.h"

namespace shardline {

void write_keys(JsonWriter& json, const Model& model);
void write_keys(JsonWriter& json, const Cluster& cluster);
void write_keys(JsonWriter& json, const Plan& plan);
void write_keys(JsonWriter& json, const Framework& framework);  ///< without its defaults

/// The `parameters` member.
void write_parameters(JsonWriter& json, const Census& census);

}  // namespace shardline
