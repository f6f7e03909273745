#pragma once

#include <cstdint>
#include <string>

#include "base/count.h"

namespace shardline {

constexpr std::int64_t kKiB = 1024;
constexpr std::int64_t kMiB = kKiB * kKiB;
constexpr std::int64_t kGiB = kKiB * kMiB;

std::string format_bytes(double bytes);                        ///< "9.492 GiB"
std::string format_seconds(double seconds);                    ///< "12.4 ms"
std::string format_si(double value, const std::string& unit);  ///< "312 TFLOP/s"
std::string format_parameters(Count parameters);               ///< "174.6 B"
std::string format_grouped(WideCount number);                  ///< "1,536"
std::string format_amount(double amount);                      ///< "12.3" or "4,346,674"
std::string format_percent(double fraction);                   ///< "41.2%"

inline std::string format_bytes(Count bytes) { return format_bytes(bytes.real()); }
inline std::string format_grouped(Count number) { return format_grouped(number.wide()); }

}  // namespace shardline
