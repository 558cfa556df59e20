find_in_wheel(pybind11_hint pybind11 pybind11Config.cmake)
find_package(pybind11 REQUIRED HINTS ${pybind11_hint})

file(GLOB bindings CONFIGURE_DEPENDS *.cpp)
pybind11_add_module(_core NO_EXTRAS ${bindings})
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/cpp/src)
target_link_libraries(_core PRIVATE vinostream)
target_compile_options(_core PRIVATE -O1) # glue: it costs compile time, not run time

if(SKBUILD)
    set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../openvino/libs")
    install(TARGETS _core DESTINATION vinostream)
else()
    # In a working copy the module lands beside its Python sources, so PYTHONPATH=python is all it takes.
    set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_SOURCE_DIR}/python/vinostream)
endif()
