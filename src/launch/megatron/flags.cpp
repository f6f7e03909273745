#include "launch/megatron/flags.h"

#include <algorithm>

#include "base/text.h"
#include "launch/megatron/table.h"
#include "spec/plan.h"
#include "syntax/scalars.h"

namespace shardline {
namespace {

using ShellCommand = std::vector<ShellText>;

bool is_long_flag(const ShellText& word) { return word.text.starts_with("--") && word.text.size() > 2; }

std::string megatron_name(const ShellText& flag) {
  std::string name = flag.text.substr(2, flag.text.find('=') - 2);
  std::replace(name.begin(), name.end(), '_', '-');
  return name;
}

/// A word processor turns -- into a dash and curls quotes. The flag would then pass for another one's value.
void refuse_typeset_flag(const ShellText& word, const std::string& file) {
  for (const std::string_view typeset : {"\u2013", "\u2014", "\u2212", "-\u2013", "\u201c--", "\u2018--"}) {
    if (word.text.starts_with(typeset) && word.text.size() > typeset.size()) {
      refuse("{}:{}: {} starts with a long dash or a curly quote: type -- and straight quotes", file,
             word.line, in_quotes(word.text));
    }
  }
}

/// `eval` and `bash -c` read their text as words once more.
ShellCommand reread(const ShellCommand& command) {
  if (std::none_of(command.begin(), command.end(),
                   [](const ShellText& word) { return word.text == "eval" || word.text == "-c"; }))
    return command;
  ShellPieces pieces;
  for (ShellText word : command) {
    std::erase_if(word.text, [](char c) { return c == '"' || c == '\'' || c == '\\'; });
    word.unresolved = false;
    pieces.push_back(std::move(word));
    pieces.push_back({.text = " "});
  }
  ShellCommand words = split_words(pieces);
  for (ShellText& word : words) word.unresolved = word.text.find('$') != std::string::npos;
  return words;
}

ShellCommand training_command(const ShellScript& script, MegatronFlags& flags) {
  ShellCommand training;
  for (const ShellCommand& written : script.commands) {
    const ShellText& first = written.front();
    if (first.text == "echo" || first.text == "printf") continue;
    if (first.text == "source" || first.text == ".")
      flags.warn(fmt::format("the file that line {} sources is not read", first.line));
    const ShellCommand command = reread(written);
    for (const ShellText& word : command) refuse_typeset_flag(word, flags.file());
    const bool trains = std::any_of(command.begin(), command.end(), [](const ShellText& word) {
      return is_long_flag(word) && is_modelled(megatron_rule(megatron_name(word)).role);
    });
    if (!trains && !is_long_flag(first)) continue;
    if (!training.empty() && !is_long_flag(first)) {
      refuse("{}:{}: a second training command, after the one on line {}: keep one", flags.file(), first.line,
             training.front().line);
    }
    if (!training.empty() && !is_long_flag(training.front()))
      flags.warn("flags on a line of their own are read as part of the command: is a backslash missing?");
    training.insert(training.end(), command.begin(), command.end());
  }
  if (training.empty())
    refuse("{}: no command has Megatron flags such as --num-layers: is this the launch script?",
           flags.file());
  return training;
}

}  // namespace

MegatronFlags::MegatronFlags(const TextFile& file) : file_(printable(file.name)) {
  const ShellScript script = read_shell_script(file);
  assumed_ = script.assumed;
  const ShellCommand words = training_command(script, *this);
  for (const ShellText& word : words) {
    const std::string program = word.text.substr(word.text.rfind('/') + 1);
    for (const std::string_view other : {"bert", "t5", "vlm", "retro"}) {
      if (program == fmt::format("pretrain_{}.py", other))
        refuse("{}:{}: {} is not modelled: only decoder-only transformers are", file_, word.line, program);
    }
    const auto is_layer_pattern = [](const ShellText& other) {
      return other.text.starts_with("--hybrid-layer-pattern") ||
             other.text.starts_with("--hybrid-override-pattern");
    };
    if ((program == "pretrain_mamba.py" || program == "pretrain_hybrid.py") &&
        std::ranges::none_of(words, is_layer_pattern))
      refuse("{}:{}: {} is read only with --hybrid-layer-pattern, which names its layers", file_, word.line,
             program);
  }
  auto flag = std::find_if(words.begin(), words.end(), is_long_flag);
  for (auto word = words.begin(); word != flag; ++word) {
    if (word->unresolved && !word->text.ends_with(".py"))
      warn(fmt::format("{} has no value, and may hold flags", in_quotes(word->text)));
  }
  while (flag != words.end()) {
    const auto next = std::find_if(flag + 1, words.end(), is_long_flag);
    add(*flag, {flag + 1, next});
    flag = next;
  }
}

void MegatronFlags::add(const ShellText& flag, std::vector<ShellText> values) {
  const std::string name = megatron_name(flag);
  const std::string shown = "--" + printable(name.substr(0, 80));
  const FlagRule& rule = megatron_rule(name);
  if (rule.role == FlagRole::refused) refuse("{}:{}: {}: {}", file_, flag.line, shown, rule.note);
  if (rule.role == FlagRole::matters) warn(fmt::format("{} is ignored: {}", shown, rule.note));
  if (const std::size_t equals = flag.text.find('='); equals != std::string::npos)
    values.insert(values.begin(), flag)->text.erase(0, equals + 1);

  std::size_t taken = rule.role == FlagRole::value || rule.role == FlagRole::idle_value ? 1 : 0;
  if (rule.role == FlagRole::list) taken = std::max<std::size_t>(values.size(), 1);
  if (is_modelled(rule.role) && values.size() < taken)
    refuse("{}:{}: {} has no value", file_, flag.line, shown);
  ShellPieces trust{flag};
  std::vector<std::string> texts;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const ShellText& value = values[i];
    if (i < taken) {
      trust.push_back(value);
      texts.push_back(value.text);
    } else if (value.unresolved && !value.text.ends_with(".py")) {
      warn(fmt::format("{} has no value, and may hold flags", in_quotes(value.text)));
    } else if (is_modelled(rule.role) && name != "nnodes" && name != "nproc-per-node" &&
               value.doubt.empty() && !value.text.empty()) {
      refuse("{}:{}: {} after {} is neither a flag nor its value", file_, value.line, in_quotes(value.text),
             shown);
    }
  }
  // As in Megatron, the last one counts.
  const auto origin = std::make_shared<Origin>(Origin{file_, ""});
  given_[name] = {{Value::Kind::string, flag.line, shown, join(texts, " "), {}, origin}, joined(trust)};
}

std::optional<Field> MegatronFlags::find(std::string_view name) {
  const auto found = given_.find(name);
  if (found == given_.end()) return {};
  Given& given = found->second;
  Field field{given.value, given.value.key};
  if (!given.trust.doubt.empty())
    field.refuse("{}: settle it in the script, or pass shardline's own flag for it", given.trust.doubt);
  if (!given.trust.assumed.empty()) assumed_.insert(given.trust.assumed);
  given.used = true;
  return field;
}

bool MegatronFlags::has(std::string_view name) { return find(name).has_value(); }

std::string MegatronFlags::text(std::string_view name, std::string_view otherwise) {
  const std::optional<Field> field = find(name);
  return field ? field->value.text : std::string(otherwise);
}

Count MegatronFlags::count(std::string_view name, Count otherwise, Count least) {
  const std::optional<Field> field = find(name);
  return field ? read_count(*field, least, kMaxGlobalBatch) : otherwise;
}

Count MegatronFlags::required(std::string_view name, std::string_view or_else) {
  if (!has(name)) refuse("{}: --{} is missing: add it, or pass {}", file_, name, or_else);
  return count(name, 0);
}

double MegatronFlags::real(std::string_view name, double otherwise) {
  const std::optional<Field> field = find(name);
  return field ? read_real(*field, 0, 1e3) : otherwise;
}

std::string_view MegatronFlags::choice(
    std::string_view name, std::string_view otherwise,
    std::initializer_list<std::pair<std::string_view, std::string_view>> choices) {
  const std::optional<Field> field = find(name);
  if (!field) return otherwise;
  std::vector<std::string_view> names;
  for (const auto& pair : choices) names.push_back(pair.first);
  return choices.begin()[read_choice(*field, names)].second;
}

void MegatronFlags::warn(std::string_view message) {
  constexpr std::size_t most = 1000;
  if (warnings_.size() == most) refuse("{}: more than {} warnings: is this a Megatron script?", file_, most);
  std::string line = fmt::format("{}: {}", file_, message);
  if (std::find(warnings_.begin(), warnings_.end(), line) == warnings_.end())
    warnings_.push_back(std::move(line));
}

ScriptNotes MegatronFlags::notes() const {
  ScriptNotes notes{warnings_, {}};
  if (!assumed_.empty())
    notes.warnings.push_back(
        fmt::format("{}: the script's defaults are taken for {}", file_, join(assumed_)));
  for (const auto& [name, given] : given_) {
    if (!given.used) notes.ignored_flags.push_back(given.value.key);
  }
  return notes;
}

}  // namespace shardline
