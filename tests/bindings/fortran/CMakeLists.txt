function(krait_add_fortran_test name)
  add_executable(fortran_${name} ${name}.f90)
  target_link_libraries(fortran_${name} PRIVATE Krait::fortran ${ARGN})
endfunction()

krait_add_fortran_test(module_test)
add_test(NAME Fortran.Module COMMAND fortran_module_test)
krait_add_fortran_test(eigen_test)
add_test(NAME Fortran.Eigenvalues COMMAND fortran_eigen_test)

if(KRAIT_WITH_CUDA)
  krait_add_fortran_test(device_test CUDA::cudart_static)
  add_test(NAME Fortran.DevicePointers COMMAND fortran_device_test)
  set_tests_properties(Fortran.DevicePointers PROPERTIES SKIP_RETURN_CODE 77)
endif()

if(TARGET 13-from-fortran)
  krait_add_fortran_test(communicator_test MPI::MPI_Fortran)
  add_test(NAME Fortran.IntegerCommunicator COMMAND ${mpirun} 2 $<TARGET_FILE:fortran_communicator_test>)
  foreach(ranks 1 2)
    add_test(NAME Fortran.TutorialOn${ranks}Ranks COMMAND ${mpirun} ${ranks} $<TARGET_FILE:13-from-fortran>)
    set_tests_properties(Fortran.TutorialOn${ranks}Ranks PROPERTIES
      PASS_REGULAR_EXPRESSION "^CONVERGED_RTOL after 50 iterations. the middle is at 1.000000\n$")
  endforeach()
  add_test(NAME Fortran.TutorialInAGroup COMMAND ${mpirun} 3 $<TARGET_FILE:13-from-fortran>)
  set_tests_properties(Fortran.TutorialInAGroup PROPERTIES
    ENVIRONMENT "KRAIT_OPTIONS=-comm_group_size 3 -ksp_view"
    PASS_REGULAR_EXPRESSION "solves for 3 MPI processes.*after 50 iterations. the middle is at 1.000000")
endif()
