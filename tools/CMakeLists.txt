add_executable(krait-solve krait-solve.cpp)
target_link_libraries(krait-solve PRIVATE Krait::krait fmt::fmt)
