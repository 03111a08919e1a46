find_package(GTest REQUIRED)

add_executable(wave-tests c_api.cpp cpp_api.cpp)
target_link_libraries(wave-tests PRIVATE wave::wave-sdk-shared GTest::gtest_main)
target_compile_options(wave-tests PRIVATE -Wall -Wextra -Wpedantic -Wconversion -Wshadow -Werror -fsanitize=address)
target_link_options(wave-tests PRIVATE -fsanitize=address)
target_compile_definitions(wave-tests PRIVATE PACKAGE_VERSION="${PROJECT_VERSION}"
                                              HEADERS="${CMAKE_CURRENT_SOURCE_DIR}/headers"
                                              FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/../../tests/fixtures")
wave_add_kernels(wave-tests kernels.py)

add_test(NAME wave-tests COMMAND wave-tests)
set_tests_properties(wave-tests PROPERTIES ENVIRONMENT "ASAN_OPTIONS=detect_leaks=1;WAVE_CACHE_SIZE=0")

add_test(NAME tracks-headers
         COMMAND "${CMAKE_COMMAND}" "-DCOMPILER=$<TARGET_FILE:wave::wave-compiler>" "-DGENERATOR=${CMAKE_GENERATOR}"
                 "-DWORK=${CMAKE_CURRENT_BINARY_DIR}/tracks headers" -P "${CMAKE_CURRENT_SOURCE_DIR}/tracks-headers.cmake")
