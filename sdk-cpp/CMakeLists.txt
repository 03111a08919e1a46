cmake_minimum_required(VERSION 3.20)

get_filename_component(workspace "${CMAKE_CURRENT_SOURCE_DIR}" DIRECTORY)
file(STRINGS "${workspace}/Cargo.toml" version REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9.]+" version "${version}")
project(wave VERSION ${version} LANGUAGES C CXX)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(WAVE_CARGO_PROFILE release CACHE STRING "The Cargo profile that builds the library: release or dev")
set(WAVE_CARGO_TARGET_DIR "${CMAKE_CURRENT_BINARY_DIR}/cargo" CACHE PATH "Where Cargo builds")
set(WAVE_CARGO_TARGETS -p wave-capi -p wave-cli --lib --bin wave-compiler CACHE STRING "What Cargo builds")
mark_as_advanced(WAVE_CARGO_TARGETS)

string(REGEX REPLACE "^dev$" debug profile_folder "${WAVE_CARGO_PROFILE}")
set(built "${WAVE_CARGO_TARGET_DIR}/${profile_folder}")
set(static_name ${CMAKE_STATIC_LIBRARY_PREFIX}wave${CMAKE_STATIC_LIBRARY_SUFFIX})
set(shared_name ${CMAKE_SHARED_LIBRARY_PREFIX}wave${CMAKE_SHARED_LIBRARY_SUFFIX})
set(compiler_name wave-compiler${CMAKE_EXECUTABLE_SUFFIX})

find_program(WAVE_CARGO cargo HINTS "$ENV{HOME}/.cargo/bin" REQUIRED)
add_custom_target(wave-cargo ALL
  COMMAND "${WAVE_CARGO}" build --profile ${WAVE_CARGO_PROFILE} --target-dir "${WAVE_CARGO_TARGET_DIR}"
          ${WAVE_CARGO_TARGETS}
  BYPRODUCTS "${built}/${static_name}" "${built}/${shared_name}" "${built}/${compiler_name}"
  WORKING_DIRECTORY "${workspace}"
  USES_TERMINAL VERBATIM)

# A project that adds this folder gets the same targets and function as one that finds the installed package.
include(cmake/wave-targets.cmake)
include(cmake/wave-add-kernels.cmake)
_wave_import_targets("${CMAKE_CURRENT_SOURCE_DIR}/include" "${built}" "${built}" GLOBAL)
foreach(target wave::wave-sdk wave::wave-sdk-shared wave::wave-compiler)
  add_dependencies(${target} wave-cargo)
endforeach()

set(package_folder "${CMAKE_INSTALL_LIBDIR}/cmake/wave")
configure_package_config_file(cmake/wave-config.cmake.in wave-config.cmake
  INSTALL_DESTINATION "${package_folder}"
  PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR CMAKE_INSTALL_BINDIR)
write_basic_package_version_file(wave-config-version.cmake COMPATIBILITY SameMinorVersion)

install(DIRECTORY include/wave TYPE INCLUDE)
install(FILES "${built}/${static_name}" "${built}/${shared_name}" TYPE LIB)
install(PROGRAMS "${built}/${compiler_name}" TYPE BIN)
install(FILES "${workspace}/LICENSE" TYPE DOC)
install(FILES
  cmake/wave-add-kernels.cmake cmake/wave-embed.cmake cmake/wave-targets.cmake
  "${CMAKE_CURRENT_BINARY_DIR}/wave-config.cmake" "${CMAKE_CURRENT_BINARY_DIR}/wave-config-version.cmake"
  DESTINATION "${package_folder}")

option(WAVE_BUILD_TESTS "Build the tests, under AddressSanitizer; they need GoogleTest" OFF)
if(WAVE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
