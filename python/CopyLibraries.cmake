# Copies into the wheel the libraries that `module`, `mumps` and `klu` need, but for those that any Linux has.

set(folder ${CMAKE_INSTALL_PREFIX}/krait/lib)
set(loaded_later "")
if(mumps)
  file(REAL_PATH ${mumps} for_double)
  foreach(scalar s d c z)
    string(REPLACE libdmumps lib${scalar}mumps library ${for_double})
    list(APPEND loaded_later ${library})
  endforeach()
endif()
if(klu)
  list(APPEND loaded_later ${klu})
endif()
file(GET_RUNTIME_DEPENDENCIES MODULES ${module} ${loaded_later} RESOLVED_DEPENDENCIES_VAR needed
     PRE_EXCLUDE_REGEXES "^ld-linux" "^lib(c|dl|gcc_s|m|pthread|rt|stdc\\+\\+|z)\\.so")

file(MAKE_DIRECTORY ${folder})
foreach(library IN LISTS needed loaded_later)
  cmake_path(GET library FILENAME name)
  file(COPY_FILE ${library} ${folder}/${name})
  file(RPATH_REMOVE FILE ${folder}/${name})  # or it would not look for the others beside it
endforeach()
