add_executable(krait-solve krait-solve.cpp)
target_link_libraries(krait-solve PRIVATE Krait::krait fmt::fmt)

# krait-plot runs from the source tree, with the Python that the scripts set up first on the path.
file(GENERATE OUTPUT krait-plot CONTENT "#!/bin/sh
PATH=\"${PROJECT_SOURCE_DIR}/.venv/bin:$PATH\" exec \"${CMAKE_CURRENT_SOURCE_DIR}/krait-plot\" \"$@\"
" FILE_PERMISSIONS OWNER_READ OWNER_WRITE OWNER_EXECUTE GROUP_READ GROUP_EXECUTE WORLD_READ WORLD_EXECUTE)
