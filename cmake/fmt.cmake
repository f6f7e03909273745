# Defines shardline_fmt and shardline_spdlog: the two libraries, compiled in from their headers. Distributions ship
# them only as shared libraries, which a login node may lack.
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

if(fmt_VERSION MATCHES "^(9|10)\\.")
  # Header-only mode compiles fmt again in every unit. These are Debian's and Ubuntu's versions, whose internals no
  # longer change, so they are compiled once.
  set(fmt_source "${PROJECT_BINARY_DIR}/generated/fmt.cpp")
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
  set(fmt_source "${PROJECT_BINARY_DIR}/generated/fmt_header_only.cpp")
  file(CONFIGURE OUTPUT "${fmt_source}" CONTENT "// A library needs a source.\n")
  set(fmt_mode FMT_HEADER_ONLY)
endif()
add_library(shardline_fmt STATIC "${fmt_source}")
target_compile_definitions(shardline_fmt PUBLIC ${fmt_mode})
target_include_directories(shardline_fmt SYSTEM PUBLIC "$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>")

# spdlog's own header-only target would link the shared fmt.
add_library(shardline_spdlog INTERFACE)
get_target_property(spdlog_headers spdlog::spdlog INTERFACE_INCLUDE_DIRECTORIES)
target_include_directories(shardline_spdlog SYSTEM INTERFACE ${spdlog_headers})
target_compile_definitions(shardline_spdlog INTERFACE SPDLOG_FMT_EXTERNAL)
target_link_libraries(shardline_spdlog INTERFACE shardline_fmt)
