# Defines wave::wave-sdk, wave::wave-sdk-shared and wave::wave-compiler. A further argument may be GLOBAL.
function(_wave_import_targets include_folder library_folder program_folder)
  # What Rust's standard library and the drivers need.
  if(APPLE)
    set(system_libraries objc "-framework Foundation" "-framework Metal" "-framework CoreGraphics")
  elseif(WIN32)
    set(system_libraries ntdll userenv ws2_32 dbghelp)
  else()
    set(system_libraries pthread m rt ${CMAKE_DL_LIBS})
  endif()

  add_library(wave::wave-sdk STATIC IMPORTED ${ARGN})
  set_target_properties(wave::wave-sdk PROPERTIES
    IMPORTED_LOCATION "${library_folder}/${CMAKE_STATIC_LIBRARY_PREFIX}wave${CMAKE_STATIC_LIBRARY_SUFFIX}"
    INTERFACE_LINK_LIBRARIES "${system_libraries}")

  add_library(wave::wave-sdk-shared SHARED IMPORTED ${ARGN})
  set_target_properties(wave::wave-sdk-shared PROPERTIES
    IMPORTED_LOCATION "${library_folder}/${CMAKE_SHARED_LIBRARY_PREFIX}wave${CMAKE_SHARED_LIBRARY_SUFFIX}"
    IMPORTED_NO_SONAME TRUE)

  set_target_properties(wave::wave-sdk wave::wave-sdk-shared PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${include_folder}")
  if(CMAKE_CXX_COMPILER_LOADED)
    set_target_properties(wave::wave-sdk wave::wave-sdk-shared PROPERTIES INTERFACE_COMPILE_FEATURES cxx_std_17)
  endif()

  add_executable(wave::wave-compiler IMPORTED ${ARGN})
  set_target_properties(wave::wave-compiler PROPERTIES
    IMPORTED_LOCATION "${program_folder}/wave-compiler${CMAKE_EXECUTABLE_SUFFIX}")
endfunction()
