# What `find_package(vinostream)` finds. OpenVINO stays private: the library remembers where it is.

include(CMakePackageConfigHelpers)

if(SKBUILD)
    # In a wheel, all of it lies in the Python package, whose neighbour is OpenVINO's.
    set(library_dir vinostream)
    set(CMAKE_INSTALL_INCLUDEDIR vinostream/include)
    set(package_dir vinostream/cmake)
    set_target_properties(vinostream PROPERTIES INSTALL_RPATH "$ORIGIN/../openvino/libs")

    # The licences of the code that is compiled in.
    foreach(notice "nlohmann-json;LICENSE" "pcre2;LICENCE.md" "pybind11;LICENSE")
        list(POP_FRONT notice wheel file)
        find_in_wheel(folder ${wheel} ${file})
        install(FILES ${folder}/${file} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${wheel} OPTIONAL)
    endforeach()
    foreach(notice ${network_licences})
        string(REGEX MATCH "([^=]+)=(.+)" _ ${notice})
        install(FILES ${CMAKE_MATCH_2} DESTINATION ${SKBUILD_METADATA_DIR}/licenses/${CMAKE_MATCH_1})
    endforeach()
else()
    set(library_dir ${CMAKE_INSTALL_LIBDIR})
    set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vinostream)
    # The link path alone would leave out an OpenVINO that lies in the source tree, as that of a virtual environment may.
    set_target_properties(vinostream PROPERTIES
        INSTALL_RPATH $<TARGET_FILE_DIR:openvino::runtime> INSTALL_RPATH_USE_LINK_PATH ON)
endif()

install(TARGETS vinostream EXPORT vinostreamTargets DESTINATION ${library_dir} INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT vinostreamTargets NAMESPACE vinostream:: DESTINATION ${package_dir})

write_basic_package_version_file(vinostreamConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/vinostreamConfig.cmake ${PROJECT_BINARY_DIR}/vinostreamConfigVersion.cmake
    DESTINATION ${package_dir})
