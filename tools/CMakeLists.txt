set(programs krait-dense krait-eigen krait-solve)
foreach(program ${programs})
  add_executable(${program} ${program}.cpp)
  target_link_libraries(${program} PRIVATE Krait::krait fmt::fmt)
  target_include_directories(${program} PRIVATE .)
endforeach()
target_sources(krait-eigen PRIVATE krait_eigen/program.cpp)
target_sources(krait-solve PRIVATE krait_solve/program.cpp)

# krait-plot runs from the source tree, with the Python that the scripts set up first on the path.
file(GENERATE OUTPUT krait-plot CONTENT "#!/bin/sh
PATH=\"${PROJECT_SOURCE_DIR}/.venv/bin:$PATH\" exec \"${CMAKE_CURRENT_SOURCE_DIR}/krait-plot\" \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)

file(RELATIVE_PATH lib_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH $ORIGIN/${lib_from_bin} INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS ${programs} OPTIONAL)  # openfoam/install builds only some

# Python looks for a script's package beside the script, not beside a link to it.
install(PROGRAMS krait-plot DESTINATION ${CMAKE_INSTALL_DATADIR}/krait)
install(DIRECTORY krait_plot DESTINATION ${CMAKE_INSTALL_DATADIR}/krait PATTERN __pycache__ EXCLUDE)
file(RELATIVE_PATH plot_from_bin ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_DATADIR}/krait/krait-plot)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/links)
file(CREATE_LINK ${plot_from_bin} ${CMAKE_CURRENT_BINARY_DIR}/links/krait-plot SYMBOLIC)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/links/krait-plot TYPE BIN)
