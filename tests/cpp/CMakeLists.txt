find_package(GTest REQUIRED)

# Tests under graph/ and models/ need OpenVINO, and the kernels have no threads. The rest also run under ThreadSanitizer.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS *.cpp)
if(NOT VINOSTREAM_MODELS)
    list(FILTER tests EXCLUDE REGEX "tests/cpp/(graph|kernels|models)/")
endif()

add_executable(vinostream_tests ${tests})
target_include_directories(vinostream_tests PRIVATE . ${PROJECT_SOURCE_DIR}/cpp/src)
target_compile_options(vinostream_tests PRIVATE -O0) # the library does the work; this halves the build
target_link_libraries(vinostream_tests PRIVATE vinostream GTest::gtest_main)
set_target_properties(vinostream_tests PROPERTIES UNITY_BUILD OFF)
target_precompile_headers(vinostream_tests PRIVATE <gtest/gtest.h> <filesystem> <future> <random> <ranges>)
add_test(NAME vinostream_tests COMMAND vinostream_tests)
set_source_files_properties(kernels/emulated_avx512.cpp kernels/emulated_avx_vnni.cpp PROPERTIES
    COMPILE_OPTIONS -Wno-psabi SKIP_PRECOMPILE_HEADERS ON)

if(VINOSTREAM_PYTHON)
    # The task that makes no tokens, for Python's tests of it.
    find_in_wheel(pybind11_hint pybind11 pybind11Config.cmake)
    find_package(pybind11 REQUIRED HINTS ${pybind11_hint})
    pybind11_add_module(counting NO_EXTRAS ../python/streaming/counting.cpp)
    target_include_directories(counting PRIVATE . ${PROJECT_SOURCE_DIR}/cpp/src ${PROJECT_SOURCE_DIR}/python/bindings)
    target_compile_options(counting PRIVATE -O0)
    target_link_libraries(counting PRIVATE vinostream)
    set_target_properties(counting PROPERTIES UNITY_BUILD OFF)
endif()

if(VINOSTREAM_MODELS)
    add_executable(image_parts ../python/image/image_parts.cpp)
    target_include_directories(image_parts PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
    target_compile_options(image_parts PRIVATE -O0)
    target_link_libraries(image_parts PRIVATE vinostream)
endif()
