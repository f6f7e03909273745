#include "bench/cpu/cases.h"

int main(int argc, char** argv) {
  return shardline::bench_main({argv, argv + argc}, shardline::cpu::measure_host);
}
