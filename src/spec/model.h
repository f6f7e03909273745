#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/count.h"
#include "base/enum.h"

namespace shardline {

enum class Norm : std::uint8_t { rms, layer, layer_weightless };
constexpr auto names_of(Norm /*tag*/) { return name_list("rms", "layer", "layer_weightless"); }

/// Where a layer's norms stand, for a sublayer f.
enum class BlockStyle : std::uint8_t {
  pre_norm,              ///< x + f(norm(x))
  post_norm,             ///< norm(x + f(x))
  output_norm,           ///< x + norm(f(x))
  sandwich_norm,         ///< x + norm(f(norm(x)))
  parallel,              ///< x + attention(norm(x)) + mlp(norm'(x))
  parallel_shared_norm,  ///< x + attention(norm(x)) + mlp(norm(x))
};
constexpr auto names_of(BlockStyle /*tag*/) {
  return name_list("pre_norm", "post_norm", "output_norm", "sandwich_norm", "parallel",
                   "parallel_shared_norm");
}

enum class Positions : std::uint8_t { rotary, learned, alibi };
constexpr auto names_of(Positions /*tag*/) { return name_list("rotary", "learned", "alibi"); }

/// A norm on queries and keys: over each head, over all heads together, or over each head with no weights.
enum class QkNorm : std::uint8_t { none, head, full, weightless };
constexpr auto names_of(QkNorm /*tag*/) { return name_list("none", "head", "full", "weightless"); }

/// `mlp` covers dense MLPs and shared experts; with MLA, `qkv` covers the down-projections.
enum class BiasSite : std::uint8_t { qkv, attention_output, mlp, router, experts };
constexpr auto names_of(BiasSite /*tag*/) {
  return name_list("qkv", "attention_output", "mlp", "router", "experts");
}

struct Moe {
  Count experts;
  Count top_k;
  Count expert_ffn;
  Count shared_experts;
  Count shared_ffn;             ///< width of one shared expert
  bool shared_gate = false;     ///< a learned scalar gate on the shared experts' output
  Count dense_layers;           ///< leading layers that have a dense MLP
  Count every = 1;              ///< only every n-th layer has experts
  std::vector<Count> dense_at;  ///< further dense layers, counted from 0
  Count groups = 1;  ///< of consecutive experts
  Count groups_per_token = 1;  ///< a token picks its experts from this many groups

  bool operator==(const Moe&) const = default;
};

/// Multi-head latent attention.
struct Mla {
  Count q_rank;  ///< 0: queries are projected directly
  Count kv_rank;
  Count rope_dim;
  Count nope_dim;
  Count v_dim;

  bool operator==(const Mla&) const = default;
};

struct SlidingWindow {
  Count size;
  Count every;                 ///< every n-th layer has full attention; 0: none has
  std::vector<Count> full_at;  ///< further layers with full attention, counted from 0
  bool chunked = false;        ///< tokens see their own fixed chunk, not the last `size` tokens

  bool operator==(const SlidingWindow&) const = default;
};

/// The part of a layer that mixes tokens. `window` is attention within the model's `sliding_window`.
enum class Mixer : std::uint8_t { attention, window, none };
constexpr auto names_of(Mixer /*tag*/) { return name_list("attention", "window", "none"); }

/// Whether it is softmax attention, which is what the keys `heads` and `kv_heads` describe.
constexpr bool attends(Mixer mixer) {
  constexpr EnumMap<Mixer, bool> table{{true, true, false}};
  return table[mixer];
}

/// The part of a layer that works on each token by itself.
enum class FeedForward : std::uint8_t { mlp, experts, none };
constexpr auto names_of(FeedForward /*tag*/) { return name_list("mlp", "experts", "none"); }

struct LayerSpec {
  Mixer mixer = Mixer::attention;
  FeedForward feed_forward = FeedForward::mlp;

  bool operator==(const LayerSpec&) const = default;
};

/// `count` equal layers in a row.
struct LayerRun {
  LayerSpec layer;
  Count count = 1;

  bool operator==(const LayerRun&) const = default;
};

/// A decoder-only transformer.
struct Model {
  std::string name;
  Count layers;
  Count hidden;
  Count heads;
  Count kv_heads;
  Count head_dim;
  Count ffn;    ///< width of the dense MLP
  Count vocab;  ///< before padding
  bool gated = false;
  bool tied = false;
  EnumSet<BiasSite> biases;
  Norm norm = Norm::rms;
  BlockStyle block = BlockStyle::pre_norm;
  QkNorm qk_norm = QkNorm::none;
  Positions positions = Positions::rotary;
  Count learned_positions;  ///< rows of the position table
  Count embedding_dim;      ///< where it is not `hidden`, a projection stands at each end
  bool embedding_norm = false;
  bool final_norm = true;
  bool attention_sinks = false;
  std::optional<Moe> moe;
  std::optional<Mla> mla;
  std::optional<SlidingWindow> sliding_window;
  Count mtp_layers;
  std::vector<LayerRun> pattern;  ///< repeats until there are `layers`; empty: see `layers_of`

  bool operator==(const Model&) const = default;
};

/// Fills in the sizes left at 0 that follow from others, and refuses sizes that contradict each other.
Model completed(Model model);

/// The model as a list of layers, which is all that the engine reads of their order. Without a `pattern`, the
/// keys of `moe` and `sliding_window` say which layers have experts and windows.
std::vector<LayerSpec> layers_of(const Model& model);

Count count_layers(const Model& model, Mixer mixer);
Count count_attention_layers(const Model& model);
Count count_layers(const Model& model, FeedForward feed_forward);

}  // namespace shardline
