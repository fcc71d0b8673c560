# What `cmake --install` and CPack write: the component `library`, which needs no build, and the component `command`.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(data ${CMAKE_INSTALL_DATADIR}/opmap)
set(package ${CMAKE_INSTALL_DATADIR}/cmake/opmap)
set(full_package ${CMAKE_INSTALL_FULL_DATADIR}/cmake/opmap)
file(RELATIVE_PATH package_to_headers ${full_package} ${CMAKE_INSTALL_FULL_INCLUDEDIR})

# Not in the build folder's top, where find_package would take them for an installation.
set(generated ${PROJECT_BINARY_DIR}/to_install)
configure_file(cmake/opmap-config.cmake.in ${generated}/opmap-config.cmake @ONLY)
write_basic_package_version_file(${generated}/opmap-config-version.cmake VERSION ${opmap_VERSION}
                                 COMPATIBILITY AnyNewerVersion ARCH_INDEPENDENT)

install(DIRECTORY include/opmap TYPE INCLUDE COMPONENT library)
install(DIRECTORY profiles schemas DESTINATION ${data} COMPONENT library)
install(FILES cmake/components.cmake ${generated}/opmap-config.cmake ${generated}/opmap-config-version.cmake
        DESTINATION ${package} COMPONENT library)
install(FILES LICENSE README.md DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/opmap COMPONENT library)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/opmap COMPONENT library)

set(CPACK_PACKAGE_FILE_NAME opmap-${opmap_VERSION})
if(OPMAP_DEVELOP AND OPMAP_WITH_ONNX)
  string(TOLOWER -${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR} platform)
  string(APPEND CPACK_PACKAGE_FILE_NAME ${platform})
  if(OPMAP_NATIVE)
    string(APPEND CPACK_PACKAGE_FILE_NAME -native)
  endif()

  option(OPMAP_BUNDLE "Install the shared libraries that the command needs with it, except the C library" ON)
  if(OPMAP_BUNDLE)
    file(RELATIVE_PATH command_to_bundle ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/opmap)
    set_target_properties(opmap PROPERTIES INSTALL_RPATH $ORIGIN/${command_to_bundle} INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
    # Unlike a RUNPATH, an RPATH also holds for what those libraries need in turn.
    target_link_options(opmap PRIVATE LINKER:--disable-new-dtags)
    install(TARGETS opmap RUNTIME_DEPENDENCY_SET bundle COMPONENT command)
    install(RUNTIME_DEPENDENCY_SET bundle PRE_EXCLUDE_REGEXES "^ld-" "^lib(c|m|dl|rt|pthread)[.]so"
            DESTINATION ${CMAKE_INSTALL_LIBDIR}/opmap COMPONENT command)
  else()
    install(TARGETS opmap COMPONENT command)
  endif()
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_VERSION ${opmap_VERSION})
  set(CPACK_STRIP_FILES ON)
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "/[.](git|env|[a-z_]*cache)(/|$)" "^${PROJECT_SOURCE_DIR}/build")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
