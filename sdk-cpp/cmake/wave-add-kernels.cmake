# wave_add_kernels(<target> <file>... [OPTIONS <flag of wave-compiler>...])
#
# Compiles each kernel file, in any of WAVE's languages, when the target is built. For `blur.cpp`, the target's C or
# C++ can then include "blur.wbin.h", which defines the array `blur_wbin`.
function(wave_add_kernels target)
  cmake_parse_arguments(PARSE_ARGV 1 given "" "" OPTIONS)
  if(NOT given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "wave_add_kernels(${target}) names no kernel file")
  endif()

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.kernels")
  set(embed "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/wave-embed.cmake")
  file(MAKE_DIRECTORY "${folder}")
  target_include_directories(${target} PRIVATE "${folder}")

  foreach(file IN LISTS given_UNPARSED_ARGUMENTS)
    get_filename_component(source "${file}" ABSOLUTE)
    get_filename_component(stem "${file}" NAME_WLE)
    string(MAKE_C_IDENTIFIER "${stem}_wbin" symbol)
    set(binary "${folder}/${stem}.wbin")
    get_target_property(sources ${target} SOURCES)
    if("${binary}.h" IN_LIST sources)
      message(FATAL_ERROR "wave_add_kernels(${target}): two kernel files are named ${stem}")
    endif()
    add_custom_command(
      OUTPUT "${binary}" "${binary}.h"
      COMMAND wave::wave-compiler "${source}" --output "${binary}" --depfile "${binary}.d" ${given_OPTIONS}
      COMMAND "${CMAKE_COMMAND}" "-DBINARY=${binary}" "-DSYMBOL=${symbol}" -P "${embed}"
      DEPENDS "${source}" "${embed}" wave::wave-compiler
      DEPFILE "${binary}.d"
      COMMENT "Compiling the kernels of ${file}"
      VERBATIM)
    target_sources(${target} PRIVATE "${binary}" "${binary}.h")
  endforeach()
endfunction()
