#include "base/units.h"

#include <cmath>
#include <initializer_list>

#include "base/format.h"

namespace shardline {
namespace {

/// Four significant digits, in the largest unit that leaves a value of at least one.
std::string with_prefix(double value, double step, std::initializer_list<const char*> prefixes) {
  const auto* prefix = prefixes.begin();
  while (std::abs(value) >= step && prefix + 1 != prefixes.end()) {
    value /= step;
    ++prefix;
  }
  return std::abs(value) >= 1000 ? fmt::format("{:.0f} {}", value, *prefix)
                                 : fmt::format("{:.4g} {}", value, *prefix);
}

}  // namespace

std::string format_bytes(double bytes) {
  return with_prefix(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string format_seconds(double seconds) {
  return seconds == 0 ? "0 s" : with_prefix(seconds * 1e9, 1000, {"ns", "us", "ms", "s"});
}

std::string format_si(double value, const std::string& unit) {
  return with_prefix(value, 1000, {"", "k", "M", "G", "T", "P", "E", "Z"}) + unit;
}

std::string format_parameters(Count parameters) {
  return parameters < 1'000'000 ? format_grouped(parameters)
                                : with_prefix(parameters.real() / 1e6, 1000, {"M", "B", "T"});
}

std::string format_grouped(WideCount number) {
  std::string digits = fmt::format("{}", number);
  const std::size_t first_digit = number < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > first_digit + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string format_amount(double amount) {
  return amount < 999.5 ? fmt::format("{:.3g}", amount)
                        : format_grouped(static_cast<WideCount>(std::round(amount)));
}

std::string format_percent(double fraction) { return fmt::format("{:.1f}%", 100 * fraction); }

}  // namespace shardline
