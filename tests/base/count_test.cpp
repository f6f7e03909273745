#include "base/count.h"

#include <limits>
#include <stdexcept>

#include "base/text.h"
#include "base/units.h"
#include "support/check.h"

namespace shardline {

TEST_CASE("counts refuse to wrap") {
  const Count largest = std::numeric_limits<std::int64_t>::max();
  check_refused([&] { static_cast<void>(largest + 1); }, {"63 bits"});
  check_refused([&] { static_cast<void>(Count{1LL << 32} * (1LL << 31)); }, {"4294967296 x 2147483648"});
  check_refused([&] { static_cast<void>(Count{-2} - largest); }, {"63 bits"});
  check_refused([&] { scale_up(largest, 1.5); }, {"63 bits"});
}

TEST_CASE("each division says how it rounds") {
  CHECK(floor_div(7, 2) == 3);
  CHECK(ceil_div(7, 2) == 4);
  CHECK(round_up(50257, 1024) == 51200);
  CHECK_THROWS_AS(exact_div(7, 2), std::logic_error);
  CHECK(scale_up(100, 1.1) == 110);  // 110.00000000000001 in binary
  CHECK(scale_up(101, 1.1) == 112);
}

TEST_CASE("quantities carry their units") {
  CHECK(format_bytes(Count{378} * kGiB) == "378 GiB");
  CHECK(format_bytes(1e9) == "953.7 MiB");
  CHECK(format_bytes(1023.0) == "1023 B");
  CHECK(format_seconds(0.0125) == "12.5 ms");
  CHECK(format_si(312e12, "FLOP/s") == "312 TFLOP/s");
  CHECK(format_grouped(Count{-1234567}) == "-1,234,567");
}

TEST_CASE("control characters in users' text are escaped") {
  CHECK(printable("a\x1b[2J\xc2\x9b\xc3\xa9") == "a\\x1b[2J\\u009b\xc3\xa9");
}

}  // namespace shardline
