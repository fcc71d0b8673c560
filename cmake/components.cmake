# Defines opmap's targets, both in its source tree and in a project that finds the installed package.
#
# No library ships prebuilt. Compilers lay out the lambdas of inline functions differently, and Eigen's alignment depends
# on the instruction set; the linker would merge such code in silence. So each project compiles them with its own flags.

# Each opmap_find_COMPONENT sets `libraries` to the targets that it needs, and `missing` to words for what it lacks.
# They look for a package only if the project does not have its targets already.

# A macro, so that it sets `missing` for the caller of the function that uses it.
macro(opmap_need_package package target words)
  if(NOT TARGET ${target})
    find_package(${package} CONFIG QUIET)
  endif()
  if(NOT TARGET ${target})
    set(missing "${words} (the CMake package ${package})" PARENT_SCOPE)
  endif()
endmacro()

function(opmap_find_core)
  opmap_need_package(Eigen3 Eigen3::Eigen Eigen)
  set(libraries Eigen3::Eigen PARENT_SCOPE)
endfunction()

function(opmap_find_describe)
  opmap_need_package(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json)
  set(libraries opmap::opmap nlohmann_json::nlohmann_json PARENT_SCOPE)
endfunction()

function(opmap_find_ascend)
  opmap_need_package(nlohmann_json nlohmann_json::nlohmann_json nlohmann/json)
  set(libraries opmap::opmap nlohmann_json::nlohmann_json PARENT_SCOPE)
endfunction()

# Only its headers are needed, and its CMake package has had several names.
function(opmap_find_litert)
  find_path(flatbuffers flatbuffers/flatbuffers.h NO_CACHE)
  if(NOT flatbuffers)
    set(missing "FlatBuffers (the header flatbuffers/flatbuffers.h)" PARENT_SCOPE)
  endif()
  set(libraries opmap::opmap PARENT_SCOPE)
  set(folders "${flatbuffers}" PARENT_SCOPE)
endfunction()

function(opmap_first_target result)
  set(${result} "" PARENT_SCOPE)
  foreach(name IN LISTS ARGN)
    if(TARGET ${name})
      set(${result} ${name} PARENT_SCOPE)
      return()
    endif()
  endforeach()
endfunction()

function(opmap_find_onnx)
  # Protobuf comes first: ONNX's package either fails without it, or uses its target without finding it.
  set(runtimes protobuf::libprotobuf libprotobuf libprotobuf-lite protobuf::libprotobuf-lite)
  opmap_first_target(runtime ${runtimes})
  if(NOT runtime)
    find_package(Protobuf CONFIG QUIET)
    if(NOT Protobuf_FOUND)
      find_package(Protobuf MODULE QUIET)
    endif()
    if(NOT Protobuf_FOUND)
      set(missing "protobuf (the CMake package Protobuf)" PARENT_SCOPE)
      return()
    endif()
  endif()

  if(NOT TARGET onnx_proto AND NOT TARGET ONNX::onnx_proto)
    find_package(ONNX CONFIG QUIET)
  endif()
  opmap_first_target(messages onnx_proto ONNX::onnx_proto)
  if(NOT messages)
    set(missing "ONNX (the CMake package ONNX)" PARENT_SCOPE)
    return()
  endif()

  # A program must not hold both the lite runtime and the full one.
  get_target_property(linked ${messages} INTERFACE_LINK_LIBRARIES)
  if(linked MATCHES "protobuf-lite")
    list(REVERSE runtimes)
  endif()
  opmap_first_target(runtime ${runtimes})
  set(libraries opmap::opmap ${runtime} ${messages} PARENT_SCOPE)
endfunction()

# Another project gets an imported target: it sees no warnings from the headers, and can export targets that link it.
function(opmap_add_interface name own_build)
  if(own_build)
    add_library(opmap_${name}_interface INTERFACE)
    add_library(opmap::${name} ALIAS opmap_${name}_interface)
    set(interface opmap_${name}_interface PARENT_SCOPE)
  else()
    add_library(opmap::${name} INTERFACE IMPORTED GLOBAL)
    set(interface opmap::${name} PARENT_SCOPE)
  endif()
endfunction()

# Writes a source file for each of the component's headers in implementation.hpp, and lists those in `result`.
function(opmap_write_sources component headers result)
  set(list ${headers}/opmap/implementation.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${list}")
  file(STRINGS "${list}" lines REGEX "^#include")
  if(component STREQUAL "core")
    list(FILTER lines EXCLUDE REGEX "opmap/(onnx|describe|ascend)/")
  else()
    list(FILTER lines INCLUDE REGEX "opmap/${component}/")
  endif()
  set(sources "")
  foreach(line IN LISTS lines)
    string(REGEX REPLACE ".*opmap/(.*)_impl.hpp.*" "\\1.cpp" name "${line}")
    file(CONFIGURE OUTPUT opmap_sources/${name} CONTENT "${line}\n")
    list(APPEND sources "${CMAKE_CURRENT_BINARY_DIR}/opmap_sources/${name}")
  endforeach()
  set(${result} "${sources}" PARENT_SCOPE)
endfunction()

# Adds the header-only target of a component, and the one that compiles its part of the library once.
# Sets `result` to the reason why it cannot, or else to nothing. The others need core to be added first.
function(opmap_add_component component result)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "HEADERS;OWN_BUILD" "")
  set(${result} "" PARENT_SCOPE)
  if(component STREQUAL "core")
    set(headers opmap)
    set(compiled compiled)
  else()
    set(headers ${component})
    set(compiled ${component}_compiled)
  endif()
  if(TARGET opmap::${headers})
    return()
  endif()

  set(missing "")
  cmake_language(CALL opmap_find_${component})
  if(missing)
    set(${result} "opmap::${headers} needs ${missing}, which was not found. Add its prefix to CMAKE_PREFIX_PATH." PARENT_SCOPE)
    return()
  endif()

  opmap_add_interface(${headers} "${arg_OWN_BUILD}")
  target_link_libraries(${interface} INTERFACE ${libraries})
  if(component STREQUAL "core")
    target_compile_features(${interface} INTERFACE cxx_std_20)
    target_include_directories(${interface} INTERFACE "${arg_HEADERS}")
  elseif(component STREQUAL "litert") # It is all templates and inline functions.
    target_include_directories(${interface} SYSTEM INTERFACE "${folders}")
    return()
  endif()

  opmap_write_sources(${component} "${arg_HEADERS}" sources)
  set(library opmap_${compiled})
  add_library(${library} STATIC EXCLUDE_FROM_ALL ${sources})
  target_compile_definitions(${library} PUBLIC OPMAP_COMPILED)
  target_link_libraries(${library} PUBLIC opmap::${headers})
  if(NOT component STREQUAL "core")
    target_link_libraries(${library} PUBLIC opmap::compiled)
  endif()
  if(NOT arg_OWN_BUILD)
    # Much of a file's time goes into headers that its neighbours share.
    set_target_properties(${library} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 9 CXX_SCAN_FOR_MODULES OFF)
    if(NOT DEFINED CMAKE_POSITION_INDEPENDENT_CODE) # Many engines are shared libraries.
      set_target_properties(${library} PROPERTIES POSITION_INDEPENDENT_CODE ON)
    endif()
  endif()
  opmap_add_interface(${compiled} "${arg_OWN_BUILD}")
  target_link_libraries(${interface} INTERFACE ${library})
endfunction()
