# The two small networks that are compiled into the library. Each comes from its makers' wheel, which is downloaded and
# not installed, because it needs far more than we do.

set(VINOSTREAM_SILERO "" CACHE FILEPATH "Silero VAD 6's silero_vad_16k.safetensors. By default pip downloads it.")
set(VINOSTREAM_SMART_TURN "" CACHE FILEPATH "smart-turn-v3.2-cpu.onnx. By default pip downloads it.")

# `source` finds the file's path in the macro `<option>_FILE`. Adds to `network_licences`.
function(compile_in option source package version sha256 member)
    string(REPLACE "-" "_" stem ${package})
    set(folder ${PROJECT_BINARY_DIR}/${stem}-${version})
    set(file ${folder}/${member})
    if(${option})
        file(REAL_PATH ${${option}} file)
    else()
        set(network_licences ${network_licences} "${package}=${folder}/${stem}-${version}.dist-info/licenses/LICENSE"
            PARENT_SCOPE)
    endif()
    if(NOT ${option} AND NOT EXISTS ${file})
        file(WRITE ${folder}/requirements.txt "${package}==${version} --hash=sha256:${sha256}\n")
        execute_process(
            COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --only-binary :all: --python-version 3.13
                --require-hashes --requirement requirements.txt
            WORKING_DIRECTORY ${folder} RESULT_VARIABLE failed ERROR_VARIABLE cause)
        if(failed)
            message(FATAL_ERROR "pip could not download ${package} ${version}. To build without that, take ${member} "
                "from the package and give its path as -D${option}=\n${cause}")
        endif()
        file(ARCHIVE_EXTRACT INPUT ${folder}/${stem}-${version}-py3-none-any.whl DESTINATION ${folder}
            PATTERNS ${member} *.dist-info/licenses/LICENSE)
    endif()
    set_source_files_properties(${source} PROPERTIES COMPILE_DEFINITIONS ${option}_FILE="${file}" OBJECT_DEPENDS ${file})
endfunction()

compile_in(VINOSTREAM_SILERO cpp/src/models/speech/silero.cpp silero-vad 6.3
    4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90 silero_vad/data/silero_vad_16k.safetensors)
compile_in(VINOSTREAM_SMART_TURN cpp/src/models/speech/smart_turn.cpp pipecat-ai 1.19.0
    c64cb496400753d764db4695a5ca0fc5d3280d069112ae26d64286c1a9ca2d19
    pipecat/audio/turn/smart_turn/data/smart-turn-v3.2-cpu.onnx)
