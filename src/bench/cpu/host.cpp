#include "bench/cpu/host.h"

#include <cblas.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <memory>

#include "base/format.h"
#include "base/text.h"
#include "base/units.h"
#include "bench/cpu/threads.h"

namespace shardline::cpu {
namespace {

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name"))
      return std::string(trim(std::string_view(line).substr(line.find(':') + 1)));
  }
  return "unnamed processor";
}

/// The kernel's figure is for one cache; the C library's can be a whole socket's.
Count last_cache_bytes() {
  Count bytes = 0;
  for (int index = 0; index < 8; ++index) {
    std::int64_t kibibytes = 0;
    std::ifstream(fmt::format("/sys/devices/system/cpu/cpu0/cache/index{}/size", index)) >> kibibytes;
    bytes = std::max(bytes, Count{kibibytes} * kKiB);
  }
  return bytes > 0
             ? bytes
             : std::max<std::int64_t>({sysconf(_SC_LEVEL3_CACHE_SIZE), sysconf(_SC_LEVEL2_CACHE_SIZE), kMiB});
}

}  // namespace

KernelRun describe_host() {
  KernelRun run{Backend::cpu, processor_name(), static_cast<std::int64_t>(thread_count())};
  run.versions = {{"openblas", openblas_get_config()}, {"compiler", __VERSION__}};
  run.probes.cache_bytes = last_cache_bytes();
  run.probes.line_bytes = std::max<std::int64_t>(sysconf(_SC_LEVEL1_DCACHE_LINESIZE), 64);
  return run;
}

void advise_huge_pages(void* start, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (std::align(page, page, start, bytes) != nullptr)
    madvise(start, bytes / page * page, MADV_HUGEPAGE);  // only advice
}

Count physical_memory_bytes() { return Count{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE); }

}  // namespace shardline::cpu
