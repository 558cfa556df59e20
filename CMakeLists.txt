cmake_minimum_required(VERSION 3.22)
project(vinostream VERSION 0.1.0 LANGUAGES CXX)

option(VINOSTREAM_PYTHON "Build the Python module" OFF)
option(VINOSTREAM_TESTS "Build the C++ tests" OFF)
option(VINOSTREAM_SAMPLES "Build the C++ samples" OFF)
option(VINOSTREAM_MODELS "Build the parts that need OpenVINO; off is for ThreadSanitizer" ON)

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}") # the kernels ask for -O3 themselves
add_compile_options(-Wall -Wextra -Wno-missing-field-initializers)

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/src/*.cpp)
if(VINOSTREAM_MODELS)
    add_library(vinostream SHARED ${sources})
    target_link_libraries(vinostream PRIVATE openvino::runtime openvino::threading)
    target_link_options(vinostream PRIVATE LINKER:--exclude-libs,ALL)
else()
    list(FILTER sources EXCLUDE REGEX "cpp/src/(graph|models)/")
    add_library(vinostream STATIC ${sources})
endif()
add_library(vinostream::vinostream ALIAS vinostream)
target_compile_features(vinostream PUBLIC cxx_std_20)
target_compile_options(vinostream PRIVATE -fno-semantic-interposition -fno-math-errno)
target_include_directories(vinostream
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/cpp/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
    PRIVATE cpp/src)
target_link_libraries(vinostream PUBLIC Threads::Threads PRIVATE vinostream_json vinostream_pcre2)

# Contraction would let the compiler round a row differently in tiles of different heights.
set(kernel_flags -O3 -ffp-contract=off -Wno-psabi)
set_source_files_properties(cpp/src/kernels/portable.cpp PROPERTIES COMPILE_OPTIONS "${kernel_flags}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set(avx2_flags ${kernel_flags} -mavx2 -mfma -mf16c)
    set_source_files_properties(cpp/src/kernels/avx2.cpp PROPERTIES COMPILE_OPTIONS "${avx2_flags}")
    # GCC 12 takes its own AVX-512 header for a use of uninitialised values.
    set(avx512_flags ${avx2_flags} -mavx512f -mavx512bw -mavx512dq -mavx512vl -mavx512vnni
        -Wno-uninitialized $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
    set_source_files_properties(cpp/src/kernels/avx512.cpp PROPERTIES COMPILE_OPTIONS "${avx512_flags}")
endif()

if(VINOSTREAM_PYTHON)
    add_subdirectory(python/bindings)
endif()
if(VINOSTREAM_MODELS AND NOT SKBUILD)
    include(cmake/Install.cmake)
endif()
if(VINOSTREAM_SAMPLES)
    add_subdirectory(samples/cpp)
endif()
if(VINOSTREAM_TESTS)
    enable_testing()
    add_subdirectory(tests/cpp)
endif()
