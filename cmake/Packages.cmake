# Has cpack make a .deb and a .tar.gz of what is installed.

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_NAME krait)
set(CPACK_PACKAGE_VENDOR "The Krait authors")
set(CPACK_PACKAGE_CONTACT ${CPACK_PACKAGE_VENDOR} CACHE STRING "The maintainer that the .deb names")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION math)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libarchive13 | libarchive13t64, libmumps-seq-dev")  # loaded on first use
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3, python3-matplotlib")  # for krait-plot
include(CPack)
