// Changes to single bytes mostly break the syntax, and so seldom reach the engine. Half of the mutations
// here keep it: they put a value from the edge of some range in the place of a number.

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t most);

namespace {

std::string edge_number(std::minstd_rand& random) {
  switch (random() % 6) {
    case 0: return std::to_string(random() % 10);
    case 1: return std::to_string(std::uint64_t{1} << random() % 12);
    case 2: return std::to_string(std::uint64_t{1} << random() % 29);
    case 3: return std::to_string((std::uint64_t{1} << random() % 64) + random() % 3 - 1);
    case 4: return "1e" + std::to_string(static_cast<int>(random() % 21) - 10);
    default: return "1e" + std::to_string(static_cast<int>(random() % 640) - 325);
  }
}

}  // namespace

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t most,
                                               unsigned seed) {
  std::minstd_rand random(seed);
  if (size == 0 || random() % 2 == 0) return LLVMFuzzerMutate(data, size, most);
  std::string text(data, data + size);
  const std::size_t digit = text.find_first_of("0123456789", random() % size);
  if (digit == std::string::npos) return LLVMFuzzerMutate(data, size, most);
  constexpr std::string_view in_number = "0123456789.";
  const std::size_t start = text.find_last_not_of(in_number, digit) + 1;
  text.replace(start, text.find_first_not_of(in_number, digit) - start, edge_number(random));
  text.resize(std::min(text.size(), most));
  std::ranges::copy(text, data);
  return text.size();
}
