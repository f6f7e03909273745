#include "bench/kernels/contraction_tiling.h"

#include "support/check.h"

namespace shardline::gpu {
namespace {

constexpr Chip kHopper{132, nullptr, true};

/// bf16 `bik,bjk->bij`.
ContractionLayout batched_product(std::int64_t batch, std::int64_t m, std::int64_t n, std::int64_t k,
                                  Alignments aligned = {}) {
  return lay_out({{1, {batch}, {m * k}, {n * k}, {m * n}},
                  {1, {m}, {k}, {0}, {n}},
                  {1, {n}, {0}, {k}, {1}},
                  {1, {k}, {1}, {1}, {0}}},
                 kBf16Pack, aligned);
}

}  // namespace

TEST_CASE("k is split only where the tiles would leave the GPU idle, and within the scratch") {
  CHECK(cut_depth(kHopper, batched_product(1, 4096, 4096, 4096), kBf16Pack).slices == 1);
  CHECK(cut_depth(kHopper, batched_product(1, 256, 256, 256), kBf16Pack).slices == 1);
  const ContractionLayout four_tiles = batched_product(1, 256, 256, 65'536);
  CHECK(cut_depth(kHopper, four_tiles, kBf16Pack).slices == 64);
  CHECK(cut_depth({10'000}, four_tiles, kBf16Pack).slices * 4 * kSide * kSide <= kScratchFloats);
}

TEST_CASE("warpgroups take only what the copy engine can address, and only on Hopper") {
  CHECK(suits_warpgroups(kHopper, batched_product(4, 1024, 1536, 768)));
  CHECK_FALSE(suits_warpgroups({132}, batched_product(4, 1024, 1536, 768)));
  CHECK_FALSE(suits_warpgroups(kHopper, batched_product(4, 1024, 1536, 767)));
  CHECK_FALSE(suits_warpgroups(kHopper, batched_product(4, 1024, 1535, 768)));
  CHECK_FALSE(suits_warpgroups(kHopper, batched_product(4, 1024, 1536, 768, {.c = false})));
  CHECK_FALSE(suits_warpgroups(kHopper, batched_product(1, std::int64_t{1} << 31, 8, 8)));
  CHECK_FALSE(suits_warpgroups(kHopper, batched_product(1, 256, 256, 65'536)));
}

TEST_CASE("a warpgroup's tile is as large as fills the last wave") {
  CHECK(warpgroup_tile(kHopper, batched_product(1, 4096, 4096, 4096)) == TileShape{128, 256});
  CHECK(warpgroup_tile(kHopper, batched_product(4, 1536, 1024, 768)) == TileShape{192, 256});
  CHECK(warpgroup_tile(kHopper, batched_product(1, 1024, 1024, 256)) == TileShape{128, 128});
}

}  // namespace shardline::gpu
