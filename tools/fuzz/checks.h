#pragma once

// What must hold of every answer and refusal. A check that fails aborts, which libFuzzer saves as a finding.

#include <string_view>

namespace shardline::fuzz {

void require(bool holds, std::string_view claim, std::string_view evidence = {});

/// Valid UTF-8 without `null`, which is how the writer spells a number that is not finite.
void check_json(std::string_view answer);

/// Valid UTF-8 that cannot drive a terminal.
void check_text(std::string_view text);

/// The same, and short enough to read.
void check_message(std::string_view message);

}  // namespace shardline::fuzz
