find_package(CLI11 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

add_executable(opmap opmap/main.cpp opmap/conversion.cpp opmap/parts.cpp opmap/run.cpp)
target_compile_definitions(opmap PRIVATE OPMAP_VERSION="${PROJECT_VERSION}")
target_compile_options(opmap PRIVATE -O1)
target_link_libraries(opmap PRIVATE opmap::onnx_compiled CLI11::CLI11 nlohmann_json::nlohmann_json)
