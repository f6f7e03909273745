// shardline._core: the library's reports, as text. The package around it makes them Python values.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <atomic>
#include <chrono>
#include <future>

#include "shardline/shardline.h"

namespace {

namespace nb = nanobind;
namespace sl = shardline::v1;

using Command = sl::Report (*)(std::string_view, const sl::Progress&);
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

constexpr std::chrono::milliseconds kPollEvery{50};

/// Python handles signals only on its main thread, so the work gets another, and this one watches for Ctrl-C.
/// `progress` is None, or is called here with the share that is done.
template <class Work>
auto interruptibly(const Work& work, nb::handle progress) {
  std::atomic<bool> goes_on = true;
  std::atomic<double> done = 0;
  const sl::Progress note = [&](double share) {
    done = share;
    return goes_on.load();
  };
  auto result = std::async(std::launch::async, [&] { return work(note); });
  const auto is_ready = [&] {
    const nb::gil_scoped_release released;
    return result.wait_for(kPollEvery) == std::future_status::ready;
  };
  try {
    while (!is_ready()) {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!progress.is_none()) progress(done.load());
    }
  } catch (...) {
    goes_on = false;
    const nb::gil_scoped_release released;
    result.wait();
    throw;
  }
  return result.get();
}

/// Over before a thread would have started.
template <Command command>
sl::Report quick(std::string_view arguments) {
  return command(arguments, {});
}

template <Command command>
sl::Report lengthy(std::string_view arguments, nb::handle progress) {
  return interruptibly([&](const sl::Progress& note) { return command(arguments, note); }, progress);
}

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const sl::Error& error) {
    PyErr_SetString(nb::module_::import_("shardline").attr("Error").ptr(), error.what());
  }
}

}  // namespace

NB_MODULE(_core, module) {
  nb::register_exception_translator(translate);
  nb::class_<sl::Report>(module, "Report")
      .def("json", &sl::Report::json, WithoutGil())
      .def("text", &sl::Report::text, WithoutGil())
      .def("warnings", &sl::Report::warnings)
      .def("has_html", &sl::Report::has_html)
      .def("html",
           [](const sl::Report& report) {
             return interruptibly([&](const sl::Progress& note) { return report.html(note); }, nb::none());
           })
      .def("table_names", &sl::Report::table_names)
      .def("table_json", &sl::Report::table_json, WithoutGil())
      .def("scenario", &sl::Report::scenario);

  module.def("estimate", quick<sl::report::estimate>, WithoutGil());
  module.def("model", quick<sl::report::model>, WithoutGil());
  module.def("collective", quick<sl::report::collective>, WithoutGil());
  module.def("sweep", lengthy<sl::report::sweep>, nb::arg(), nb::arg().none());
  module.def("simulate", lengthy<sl::report::simulate>, nb::arg(), nb::arg().none());
  module.def("einsum", lengthy<sl::report::einsum>, nb::arg(), nb::arg().none());
}
