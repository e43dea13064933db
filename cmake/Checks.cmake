# Warnings and sanitizers for all of Krait's own targets.

set(warnings -Wall -Wextra -Wshadow -Wnon-virtual-dtor)
if(KRAIT_WERROR)
  list(APPEND warnings -Werror)
  add_compile_options($<$<COMPILE_LANGUAGE:CUDA>:--Werror=all-warnings>)
endif()
list(JOIN warnings "," host_warnings)
set(c_warnings ${warnings})
list(REMOVE_ITEM c_warnings -Wnon-virtual-dtor)
set(fortran_warnings ${c_warnings})
list(REMOVE_ITEM fortran_warnings -Wshadow)
add_compile_options("$<$<COMPILE_LANGUAGE:C>:${c_warnings};-Wpedantic>"
                    "$<$<COMPILE_LANGUAGE:CXX>:${warnings};-Wpedantic>"
                    "$<$<COMPILE_LANG_AND_ID:Fortran,GNU>:-std=f2008;-pedantic;${fortran_warnings}>"
                    "$<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=${host_warnings}>")

if(KRAIT_SANITIZE)
  if(KRAIT_WITH_CUDA)
    message(FATAL_ERROR "KRAIT_SANITIZE needs -DKRAIT_CUDA=OFF; use compute-sanitizer on a GPU.")
  endif()
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
