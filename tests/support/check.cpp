#include "support/check.h"

#include "base/error.h"

namespace shardline {

void check_holds(const std::string& text, std::initializer_list<std::string> words) {
  for (const std::string& word : words) {
    INFO("looking for '" << word << "' in: " << text);
    CHECK(text.find(word) != std::string::npos);
  }
}

void check_refused(const std::function<void()>& action, std::initializer_list<std::string> words) {
  std::string message = "(accepted)";
  try {
    action();
  } catch (const InputError& error) {
    message = error.what();
  }
  check_holds(message, words);
}

int Dice::between(int least, int most) {
  state_ = state_ * 6364136223846793005U + 1442695040888963407U;  // Knuth's MMIX generator
  return least + static_cast<int>((state_ >> 33U) % static_cast<std::uint64_t>(most - least + 1));
}

}  // namespace shardline
