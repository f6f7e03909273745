#include <filesystem>
#include <limits>

#include "base/text.h"
#include "cli/command.h"
#include "cli/console.h"
#include "input/einsum_input.h"
#include "input/specs.h"
#include "report/einsum/report.h"
#include "syntax/json.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

Expression expression_from(const Arguments& arguments) {
  const std::string given = arguments.text("expression");
  if (const auto shapes = arguments.find("shapes")) {
    if (given == "-" || given.ends_with(".json")) refuse("a file holds its own shapes: leave out --shapes");
    return parse_expression(given, read_shapes(*shapes));
  }
  std::error_code ignored;
  const bool like_expression = given.find(',') != std::string::npos || given.find("->") != std::string::npos;
  if (like_expression && !std::filesystem::exists(given, ignored)) {
    refuse("{} needs its operands' shapes, such as --shapes 2x3,3x4", in_quotes(given));
  }
  return read_einsum(parse_json(read_text_file(given)));
}

EinsumQuestion einsum_question_from(const Arguments& arguments) {
  constexpr Count most = std::numeric_limits<std::int64_t>::max();
  EinsumQuestion question{expression_from(arguments), load_cluster(arguments.text("cluster", "h100"))};
  if (const auto field = arguments.find("dtype")) question.dtype = read_enum<DType>(*field);
  if (const auto field = arguments.find("objective")) question.objective = read_enum<Objective>(*field);
  if (const auto field = arguments.find("memory_cap"))
    question.memory_cap_bytes = read_count(*field, 0, most);
  if (const auto field = arguments.find("seed")) question.seed = read_count(*field, 0, most).index();
  if (const auto field = arguments.find("effort")) question.effort = read_real(*field, 0.01, 1000);
  return question;
}

Exit run_einsum(const Arguments& arguments) {
  const EinsumQuestion question = einsum_question_from(arguments);
  const EinsumAnswer answer = plan_einsum(question);
  if (!supports(question.cluster, question.dtype) && question.dtype != DType::fp64) {
    log_warning(fmt::format("{} has no {} units: products are priced at the rate of the next wider type",
                            printable(question.cluster.name), name_of(question.dtype)));
  }
  print(arguments.is_on("json") ? einsum_json(question, answer)
                                : einsum_text(question, answer, output_style()));
  return Exit::answered;
}

}  // namespace

Command einsum_command() {
  using Kind = Option::Kind;
  return {"einsum",
          "the best order of an einsum, each step's native op, and its time",
          "shardline einsum 'acb,afe,ace->bf' --shapes 64x64x64,64x64x64,64x64x64",
          {{Kind::positional, "expression", "an expression, a JSON file with expr and shapes, or -",
            "EXPR|FILE", "Options", true},
           {Kind::value, "shapes", "one per operand, such as 2x3,3x4; a scalar is ()", "SHAPES"},
           {Kind::value, "cluster", "a preset or a file (h100)", "NAME|FILE"},
           {.key = "dtype",
            .help = "fp32, fp16, bf16 or fp8 (bf16)",
            .type = "TYPE",
            .choices = {"fp32", "fp16", "bf16", "fp8"}},
           one_of<Objective>({Kind::value, "objective",
                              "flops, time, or size of the largest intermediate (flops)", "NAME"}),
           {Kind::value, "memory_cap", "the most that one intermediate may take", "BYTES"},
           {Kind::value, "seed", "of the search, where it cannot prove an order (1)"},
           {Kind::value, "effort", "scales the search's work, from 0.01 to 1000 (1)", "X"}},
          run_einsum};
}

}  // namespace shardline
