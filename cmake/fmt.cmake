# Defines shardline_fmt: fmt, compiled in from its headers. Distributions ship it only as a shared library, which a
# login node may lack.
find_package(fmt REQUIRED)

set(fmt_source "${PROJECT_BINARY_DIR}/generated/fmt.cpp")
add_library(shardline_fmt STATIC "${fmt_source}")
target_include_directories(shardline_fmt SYSTEM PUBLIC "$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>")
# A namespace of its own keeps this copy apart from the fmt of a program that links our library.
target_compile_definitions(shardline_fmt PUBLIC
  "FMT_BEGIN_NAMESPACE=namespace fmt { inline namespace in_shardline {" "FMT_END_NAMESPACE=}}")

if(fmt_VERSION MATCHES "^9\\.")
  # Header-only mode compiles fmt again in every unit. Compiling it once takes naming its internals, so that is done
  # only for the version that CI builds with.
  file(CONFIGURE OUTPUT "${fmt_source}" @ONLY CONTENT [[
#include <fmt/format-inl.h>

namespace detail = fmt::detail;
template void detail::vformat_to<char>(detail::buffer<char>&, fmt::string_view, fmt::format_args, detail::locale_ref);
template detail::thousands_sep_result<char> detail::thousands_sep_impl<char>(detail::locale_ref);
template char detail::decimal_point_impl<char>(detail::locale_ref);
template detail::dragonbox::decimal_fp<float> detail::dragonbox::to_decimal(float) noexcept;
template detail::dragonbox::decimal_fp<double> detail::dragonbox::to_decimal(double) noexcept;
]])
else()
  file(CONFIGURE OUTPUT "${fmt_source}" CONTENT "#include <fmt/format.h>\n")
  target_compile_definitions(shardline_fmt PUBLIC FMT_HEADER_ONLY)
endif()
