find_package(onnxruntime CONFIG QUIET)
if(OPMAP_WITH_ONNX AND onnxruntime_FOUND)
  # Some packages keep the headers deeper than their CMake target says.
  get_target_property(declared onnxruntime::onnxruntime INTERFACE_INCLUDE_DIRECTORIES)
  find_path(OPMAP_ONNXRUNTIME_HEADERS onnxruntime_cxx_api.h HINTS ${declared} PATH_SUFFIXES core/session REQUIRED)
  add_executable(evaluator_speed evaluator_speed.cpp)
  target_include_directories(evaluator_speed SYSTEM PRIVATE ${OPMAP_ONNXRUNTIME_HEADERS})
  target_link_libraries(evaluator_speed PRIVATE opmap::onnx_compiled onnxruntime::onnxruntime)
endif()
