# Each library comes from its wheel if the Python in use has it, and otherwise from the system.

find_package(Threads REQUIRED)
if(VINOSTREAM_PYTHON)
    find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
else()
    find_package(Python QUIET COMPONENTS Interpreter)
endif()

# Sets `result` to the folder that holds `file` of an installed wheel, or to nothing. It imports no package,
# because importing openvino sends telemetry.
function(find_in_wheel result wheel file)
    set(folder "")
    if(Python_Interpreter_FOUND)
        execute_process(
            COMMAND ${Python_EXECUTABLE} -c "from importlib.metadata import files
print(next(f for f in files('${wheel}') if f.name == '${file}').locate().parent.resolve())"
            OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
    endif()
    set(${result} "${folder}" PARENT_SCOPE)
endfunction()

if(VINOSTREAM_MODELS)
    find_in_wheel(openvino_hint openvino OpenVINOConfig.cmake)
    find_package(OpenVINO 2026.4 REQUIRED COMPONENTS Runtime Threading HINTS ${openvino_hint})
endif()

find_in_wheel(json_hint nlohmann-json json.hpp)
find_path(JSON_INCLUDE_DIR nlohmann/json.hpp HINTS ${json_hint}/.. REQUIRED)
add_library(vinostream_json INTERFACE IMPORTED)
target_include_directories(vinostream_json INTERFACE ${JSON_INCLUDE_DIR})

find_in_wheel(pcre2_include_hint pcre2 pcre2.h)
find_in_wheel(pcre2_library_hint pcre2 libpcre2-8.a)
find_path(PCRE2_INCLUDE_DIR pcre2.h HINTS ${pcre2_include_hint} REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8 HINTS ${pcre2_library_hint} REQUIRED)
add_library(vinostream_pcre2 INTERFACE IMPORTED)
target_include_directories(vinostream_pcre2 INTERFACE ${PCRE2_INCLUDE_DIR})
target_link_libraries(vinostream_pcre2 INTERFACE ${PCRE2_LIBRARY})
target_compile_definitions(vinostream_pcre2 INTERFACE PCRE2_CODE_UNIT_WIDTH=8)
