// Finds the best plan for Llama 3 8B on one node, and prices it.

#include <shardline/shardline.h>

#include <iostream>

int main() {
  namespace sl = shardline::v1;
  try {
    const std::vector<std::string> plans = sl::sweep(R"({"model": "llama3-8b", "cluster": "h100",
        "plan": {"gpus": 8, "seq": 8192, "global_batch": 16}})",
                                                     1);
    if (plans.empty()) {
      std::cout << "No plan fits\n";
      return 0;
    }
    const sl::Estimate best = sl::estimate(plans.front());
    std::cout << best.parameters << " parameters, " << best.step_seconds << " s per step, with\n"
              << plans.front();
  } catch (const sl::Error& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
