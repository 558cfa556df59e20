# What `find_package(vinostream)` finds. OpenVINO stays private: the library remembers where it was.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/vinostream)

# The link path alone would leave out an OpenVINO that lies in the source tree, as that of a virtual environment may.
set_target_properties(vinostream PROPERTIES
    INSTALL_RPATH $<TARGET_FILE_DIR:openvino::runtime> INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS vinostream EXPORT vinostreamTargets)
install(DIRECTORY cpp/include/ TYPE INCLUDE)
install(EXPORT vinostreamTargets NAMESPACE vinostream:: DESTINATION ${package_dir})

write_basic_package_version_file(vinostreamConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/vinostreamConfig.cmake ${PROJECT_BINARY_DIR}/vinostreamConfigVersion.cmake
    DESTINATION ${package_dir})
