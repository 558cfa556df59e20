# Sets `silero_file` to the weights of Silero VAD, which are compiled into the library, and `silero_licence`.

set(VINOSTREAM_SILERO "" CACHE FILEPATH "Silero VAD 6's silero_vad_16k.safetensors. By default pip downloads it.")

if(VINOSTREAM_SILERO)
    file(REAL_PATH ${VINOSTREAM_SILERO} silero_file)
    return()
endif()

set(version 6.3)
set(sha256 4ac390372ab796e13051684f3f61bb87e2ee49ed947626285f4d55a19e6a3b90)
set(folder ${PROJECT_BINARY_DIR}/silero-${version})
set(silero_file ${folder}/silero_vad/data/silero_vad_16k.safetensors)
set(silero_licence ${folder}/silero_vad-${version}.dist-info/licenses/LICENSE)
if(NOT EXISTS ${silero_file})
    # Downloaded and not installed, because the package needs PyTorch.
    file(WRITE ${folder}/requirements.txt "silero-vad==${version} --hash=sha256:${sha256}\n")
    execute_process(
        COMMAND ${Python_EXECUTABLE} -m pip download --quiet --no-deps --only-binary :all: --require-hashes
            --requirement requirements.txt
        WORKING_DIRECTORY ${folder} RESULT_VARIABLE failed ERROR_VARIABLE cause)
    if(failed)
        message(FATAL_ERROR "pip could not download silero-vad ${version}. To build without that, take "
            "silero_vad_16k.safetensors from the package and give its path as -DVINOSTREAM_SILERO=\n${cause}")
    endif()
    file(ARCHIVE_EXTRACT INPUT ${folder}/silero_vad-${version}-py3-none-any.whl DESTINATION ${folder}
        PATTERNS *.safetensors */LICENSE)
endif()
