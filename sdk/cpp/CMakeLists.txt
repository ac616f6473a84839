cmake_minimum_required(VERSION 3.16)
project(berth VERSION 0.1.0 DESCRIPTION "Runs work on the right machines of a Berth cluster" LANGUAGES CXX)

option(BERTH_TESTS "Build the tests, which need GoogleTest, and make warnings errors" OFF)

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

find_package(CURL 7.59 REQUIRED)
find_package(OpenSSL 1.1.1 REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)

if(BERTH_TESTS)
  set(CMAKE_CXX_STANDARD 17)
  set(CMAKE_CXX_EXTENSIONS OFF)
  add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror)
endif()

add_library(berth
  src/address.cpp
  src/channel.cpp
  src/client.cpp
  src/connection.cpp
  src/decode.cpp
  src/discover.cpp
  src/docker.cpp
  src/encode.cpp
  src/job.cpp
  src/proxy.cpp
  src/replies.cpp
  src/server.cpp
  src/trust.cpp)
add_library(berth::berth ALIAS berth)
target_compile_features(berth PUBLIC cxx_std_17)
target_include_directories(berth PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# nlohmann-json is only headers, so users of the installed library do not need it.
target_link_libraries(berth PRIVATE
  CURL::libcurl OpenSSL::SSL OpenSSL::Crypto Threads::Threads $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
set_target_properties(berth PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/berth)
write_basic_package_version_file(berthConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(TARGETS berth EXPORT berthTargets)
install(DIRECTORY include/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(EXPORT berthTargets NAMESPACE berth:: DESTINATION ${package_dir})
install(FILES cmake/berthConfig.cmake ${PROJECT_BINARY_DIR}/berthConfigVersion.cmake DESTINATION ${package_dir})

if(BERTH_TESTS)
  add_subdirectory(tests)
endif()
