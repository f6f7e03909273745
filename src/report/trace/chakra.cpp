#include "report/trace/chakra.h"

#include <cmath>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/format.h"
#include "output/json_writer.h"
#include "simulate/simulate.h"
#include "simulate/task_graph.h"

namespace shardline {
namespace {

/// About 5 GB of files.
constexpr double kMaxChakraNodes = 5e7;

// Numbers from Chakra's schema, et_def.proto.
namespace et {
constexpr protozero::pbf_tag_type kVersion = 1;
constexpr protozero::pbf_tag_type kId = 1;
constexpr protozero::pbf_tag_type kName = 2;
constexpr protozero::pbf_tag_type kType = 3;
constexpr protozero::pbf_tag_type kDataDeps = 5;
constexpr protozero::pbf_tag_type kDuration = 7;
constexpr protozero::pbf_tag_type kAttribute = 10;
constexpr protozero::pbf_tag_type kAttributeName = 1;
constexpr protozero::pbf_tag_type kInt32 = 7;
constexpr protozero::pbf_tag_type kInt64 = 9;
constexpr protozero::pbf_tag_type kBool = 27;
constexpr protozero::pbf_tag_type kString = 29;
constexpr std::array kNodeTypes{4, 7, 5, 6};                                     // by Task::Kind
constexpr EnumMap<Collective, std::int64_t> kCollectiveTypes{{0, 2, 7, 6, -1}};  // a send is no collective
}  // namespace et

/// Numbers the process groups from 1 as they come up; 0 would mean all ranks.
class ProcessGroups {
 public:
  explicit ProcessGroups(const Layout& layout) : layout_(layout) {}

  std::string name(Group group, Count rank) {
    const auto entry =
        numbers_.try_emplace({group, first_member(layout_.grid[group], rank)}, count_of(numbers_) + 1);
    return fmt::format("{}", entry.first->second);
  }

  [[nodiscard]] std::string json() const {
    JsonWriter json;
    json.object([&] {
      for (const auto& [group, number] : numbers_)
        json.key(fmt::format("{}", number)).array(group_members(layout_, group.first, group.second));
    });
    return json.take() + "\n";
  }

 private:
  const Layout& layout_;
  std::map<std::pair<Group, Count>, Count> numbers_;
};

class RankTrace {
 public:
  RankTrace(const Layout& layout, const CallBook& book, ProcessGroups& groups, Count rank)
      : layout_(layout), book_(book), groups_(groups), rank_(rank) {}

  std::string encode(const std::vector<Task>& tasks) {
    record([](protozero::pbf_writer& metadata) { metadata.add_string(et::kVersion, "1.0.0"); });
    for (std::size_t id = 0; id < tasks.size(); ++id)
      record([&](protozero::pbf_writer& node) { write_node(node, id, tasks[id]); });
    return std::move(file_);
  }

 private:
  /// Each message follows its length.
  void record(const auto& write) {
    message_.clear();
    protozero::pbf_writer writer(message_);
    write(writer);
    protozero::add_varint_to_buffer(&file_, message_.size());
    file_ += message_;
  }

  static protozero::pbf_writer attribute(protozero::pbf_writer& node, const char* name) {
    protozero::pbf_writer writer(node, et::kAttribute);
    writer.add_string(et::kAttributeName, name);
    return writer;
  }

  static void add_int32(protozero::pbf_writer& node, const char* name, Count value) {
    attribute(node, name).add_int32(et::kInt32, static_cast<std::int32_t>(value.value()));
  }

  void write_node(protozero::pbf_writer& node, std::uint64_t id, const Task& task) {
    const bool computes = task.kind == Task::Kind::compute;
    node.add_uint64(et::kId, id);
    node.add_string(et::kName, computes ? "kernels" : std::string(book_.calls[task.call].name));
    node.add_enum(et::kType, et::kNodeTypes.at(static_cast<std::size_t>(task.kind)));
    node.add_packed_uint64(et::kDataDeps, task.after.begin(), task.after.end());
    if (computes) node.add_uint64(et::kDuration, task.microseconds.index());
    attribute(node, "is_cpu_op").add_bool(et::kBool, false);
    if (task.kind == Task::Kind::collective) {
      write_collective(node, book_.calls[task.call]);
    } else if (!computes) {
      write_handover(node, task);
    }
  }

  /// ASTRA-sim takes an all-gather's size as one rank's piece, and the others' as the whole buffer.
  void write_collective(protozero::pbf_writer& node, const Call& call) {
    const Count piece = std::llround(call.bytes / call.pieces.real());
    attribute(node, "comm_type").add_int64(et::kInt64, et::kCollectiveTypes[call.collective]);
    attribute(node, "comm_size")
        .add_int64(et::kInt64,
                   (call.collective == Collective::all_gather ? piece : piece * call.ranks).value());
    attribute(node, "pg_name")
        .add_string(et::kString, groups_.name(book_.channels[call.channel].group, rank_));
  }

  void write_handover(protozero::pbf_writer& node, const Task& task) const {
    const Call& call = book_.calls[task.call];
    const Channel channel = book_.channels[call.channel];
    const Extent ring = layout_.grid[channel.group].inner;
    const bool sends = task.kind == Task::Kind::send;
    const Count place = floor_div(rank_, ring.stride) % ring.size;
    const Count turn = sends == (channel.pattern == Pattern::previous_stage) ? ring.size - 1 : 1;
    const Count peer = rank_ + ((place + turn) % ring.size - place) * ring.stride;
    attribute(node, "comm_size").add_int64(et::kInt64, std::llround(call.bytes));
    add_int32(node, "comm_src", sends ? rank_ : peer);
    add_int32(node, "comm_dst", sends ? peer : rank_);
    // Both directions of a two-stage pipeline join the same ranks.
    add_int32(node, "comm_tag", Count{kInboxes} * task.sequence + call.inbox);
  }

  const Layout& layout_;
  const CallBook& book_;
  ProcessGroups& groups_;
  Count rank_;
  std::string message_;
  std::string file_;
};

}  // namespace

void write_chakra(const Cluster& cluster, const Layout& layout, const FileSink& write) {
  const Program program = make_program(ideal_cluster(cluster), layout, measure_footprint(layout));
  std::vector<std::vector<Task>> tasks;
  double nodes = 0;
  for (Count stage = 0; stage < layout.plan.pp; ++stage) {
    nodes +=
        count_of(tasks.emplace_back(stage_tasks(program, stage))).real() * layout.gpus_per_stage().real();
    if (nodes > kMaxChakraNodes)
      refuse("the traces would hold more than {:.0f} nodes: lower dp or global_batch", kMaxChakraNodes);
  }
  ProcessGroups groups(layout);
  for (Count rank = 0; rank < layout.plan.gpus; ++rank) {
    write(fmt::format("trace.{}.et", rank),
          RankTrace(layout, program.book, groups, rank).encode(tasks[stage_of(layout, rank).index()]));
  }
  write("groups.json", groups.json());
}

}  // namespace shardline
