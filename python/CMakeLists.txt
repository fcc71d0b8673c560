# pip builds this. In a developer's build the target is only there for clang-tidy.

find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module OPTIONAL_COMPONENTS Development.SABIModule)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_folder
                OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG QUIET HINTS ${nanobind_folder})
if(NOT SKBUILD AND NOT nanobind_FOUND)
  return()
elseif(NOT nanobind_FOUND)
  message(FATAL_ERROR "The Python package needs nanobind, and the headers of Python 3.11 or later.")
endif()

# The project's warnings are for its own code, and not for the sources of nanobind.
get_directory_property(own_options COMPILE_OPTIONS)
set_directory_properties(PROPERTIES COMPILE_OPTIONS "")
nanobind_add_module(_native STABLE_ABI NB_SUPPRESS_WARNINGS native.cpp)
target_compile_options(_native PRIVATE ${own_options})
target_link_libraries(_native PRIVATE opmap_command)
if(SKBUILD)
  # The process may have loaded an older C++ runtime already.
  target_link_options(_native PRIVATE $<$<PLATFORM_ID:Linux>:-static-libstdc++ LINKER:--exclude-libs,ALL>)
  set_target_properties(_native PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _native LIBRARY DESTINATION opmap)
endif()
