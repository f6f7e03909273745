#include "cli/command.h"
#include "cli/console.h"
#include "input/specs.h"
#include "report/model/report.h"

namespace shardline {
namespace {

Exit run_model(const Arguments& arguments) {
  const bool native = arguments.is_on("native");
  const bool json = arguments.is_on("json");
  if (native && json) refuse("--json already holds the native form, under \"model\": give one of the two");
  const Model model = load_model(arguments.text("model"));
  const Census census = take_census(model, 1);
  if (native) {
    print(native_model_json(model));
  } else {
    print(json ? model_json(model, census) : model_text(model, census, output_style()));
  }
  return Exit::answered;
}

}  // namespace

Command model_command() {
  return {"model",
          "a model's card, from a preset, a native file or a Hugging Face config.json",
          "shardline model path/to/config.json --native > my-model.json",
          {{Option::Kind::positional, "model", "a preset, a file, a folder with config.json, or -",
            "NAME|FILE", "Options", true},
           {Option::Kind::toggle, "native", "print the model as a native file"}},
          run_model};
}

}  // namespace shardline
