# Builds as part of vinostream, or on its own against an installed one.
cmake_minimum_required(VERSION 3.22)
project(vinostream_samples LANGUAGES CXX)

if(NOT TARGET vinostream::vinostream)
    find_package(vinostream REQUIRED)
endif()

file(GLOB samples CONFIGURE_DEPENDS *.cpp)
foreach(source ${samples})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE vinostream::vinostream)
endforeach()
