find_package(GTest REQUIRED)

# The objects are a target of their own, so that they compile while the library does.
add_library(berth_cases OBJECT
  cluster.cpp
  discovery_test.cpp
  errors_test.cpp
  images_test.cpp
  jobs_test.cpp
  mock_server.cpp
  placement_test.cpp
  proxy_test.cpp
  reuse_test.cpp
  services_test.cpp
  tls_test.cpp
  vectors_test.cpp)
target_include_directories(berth_cases PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(berth_cases PRIVATE
  BERTH_PROXIES="${PROJECT_SOURCE_DIR}/../proxies.json"
  BERTH_VECTORS="${PROJECT_SOURCE_DIR}/../vectors.json")
target_link_libraries(berth_cases PUBLIC
  berth::berth CURL::libcurl GTest::Main OpenSSL::SSL nlohmann_json::nlohmann_json)
set_target_properties(berth_cases PROPERTIES OPTIMIZE_DEPENDENCIES ON)

add_executable(berth_tests)
target_link_libraries(berth_tests PRIVATE berth_cases)
