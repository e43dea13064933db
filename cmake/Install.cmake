# Installs the library and its headers, for find_package() and pkg-config. The result may be moved.

include(CMakePackageConfigHelpers)
set(config_dir ${CMAKE_INSTALL_LIBDIR}/cmake/Krait)

set_target_properties(krait PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS krait EXPORT KraitTargets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY include/krait TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/krait)

install(EXPORT KraitTargets NAMESPACE Krait:: DESTINATION ${config_dir})
configure_file(cmake/KraitConfig.cmake.in package/KraitConfig.cmake @ONLY)
write_basic_package_version_file(package/KraitConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/DeviceSources.cmake ${PROJECT_BINARY_DIR}/package/KraitConfig.cmake
              ${PROJECT_BINARY_DIR}/package/KraitConfigVersion.cmake DESTINATION ${config_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/krait.pc.in package/krait.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/package/krait.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(KRAIT_WITH_FORTRAN)
  set(modules ${CMAKE_INSTALL_LIBDIR}/fortran/krait)  # they are for one compiler only
  install(TARGETS krait_fortran EXPORT KraitTargets INCLUDES DESTINATION ${modules})
  install(DIRECTORY $<TARGET_PROPERTY:krait_fortran,Fortran_MODULE_DIRECTORY>/ DESTINATION ${modules})
  configure_file(cmake/krait-fortran.pc.in package/krait-fortran.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/package/krait-fortran.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
