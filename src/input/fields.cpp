#include "input/fields.h"

namespace shardline {

void read_field(const Field& field, const Key& key, Count& target) {
  target = read_count(field, static_cast<std::int64_t>(key.least), static_cast<std::int64_t>(key.most));
}

void read_field(const Field& field, const Key& key, double& target) {
  target = read_real(field, key.least, key.most);
}

void read_field(const Field& field, const Key& /*key*/, bool& target) { target = read_bool(field); }

void read_field(const Field& field, const Key& /*key*/, std::string& target) { target = read_string(field); }

void read_field(const Field& field, const Key& key, std::vector<Count>& target) {
  target.clear();
  for (const Value& item : read_list(field)) read_field(field.member(item), key, target.emplace_back());
}

void read_field(const Field& field, const Key& key, Split& target) {
  target = {};
  if (field.value.kind != Value::Kind::array &&
      field.value.text.find_first_of("0123456789") == std::string::npos) {
    target.rule = read_enum<SplitRule>(field);
    return;
  }
  read_field(field, key, target.layers);
  if (target.layers.empty()) field.refuse("the list is empty: give one layer count per chunk");
}

void read_field(const Field& field, const Key& /*key*/, RankOrder& target) {
  const std::vector<Value> items = read_list(field, "-, ");
  EnumSet<Axis> seen;
  for (std::size_t i = 0; i < items.size(); ++i) {
    const auto axis = read_enum<Axis>(field.member(items[i]));
    if (seen.contains(axis)) field.refuse("{} stands twice: name each axis once", name_of(axis));
    seen.insert(axis);
    target.at(i) = axis;
  }
  if (items.size() < target.size()) field.refuse("all five axes are needed, as in tp-cp-ep-dp-pp");
}

void read_field(const Field& field, const Key& key, EnumSet<BiasSite>& target) {
  const std::string word = canonical_key(field.value.text);
  if (word == "true") {
    target = {BiasSite::qkv, BiasSite::attention_output, BiasSite::mlp};
  } else if (word == "false") {
    target = {};
  } else {
    read_field<BiasSite>(field, key, target);
  }
}

}  // namespace shardline
