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

}  // namespace shardline
