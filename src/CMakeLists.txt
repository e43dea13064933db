add_library(krait
  core/communicator.cpp
  core/destination.cpp
  core/option_database.cpp
  core/options.cpp
  core/output_file.cpp
  core/profiler.cpp
  core/progress.cpp
  core/report.cpp
  core/report_json.cpp
  core/report_text.cpp
  core/text.cpp
  core/world.cpp
  backend/cpu/arnoldi_kernel.cpp
  backend/cpu/basis_kernels.cpp
  backend/cpu/cpu_device.cpp
  backend/cpu/dense_kernels.cpp
  backend/cpu/index_kernels.cpp
  backend/cpu/sparse_kernels.cpp
  backend/device.cpp
  backend/event.cpp
  backend/host_memory.cpp
  backend/mirror.cpp
  backend/runtime.cpp
  context/context.cpp
  context/device_choice.cpp
  context/program.cpp
  context/scopes.cpp
  context/start.cpp
  vector/basis.cpp
  vector/layout.cpp
  vector/null_space.cpp
  vector/reductions.cpp
  matrix/csr_matrix.cpp
  matrix/operator.cpp
  io/input_file.cpp
  io/matrix_market_reader.cpp
  io/petsc_reader.cpp
  io/read.cpp
  io/vtk.cpp
  io/write.cpp
  krylov/gmres.cpp
  krylov/method.cpp
  krylov/monitor.cpp
  krylov/reason.cpp
  grid/decomposition.cpp
  grid/equations.cpp
  grid/grid.cpp
  precond/factory.cpp
  precond/fill.cpp
  precond/multigrid/geometric.cpp
  precond/multigrid/multigrid.cpp
  precond/schwarz.cpp
  solver/forcing.cpp
  solver/krylov_solver.cpp
  solver/line_search.cpp
  solver/linear_solver.cpp
  solver/newton.cpp
  solver/newton_settings.cpp
  solver/nonlinear_solver.cpp
  solver/operators.cpp
)
krait_device_sources(krait
  backend/sweep.cpp
  vector/halo.cpp
  vector/vector.cpp
  matrix/assembly.cpp
  matrix/input.cpp
  matrix/near_null_space.cpp
  matrix/pattern.cpp
  matrix/picked_matrix.cpp
  matrix/product_form.cpp
  matrix/sparse_matrix.cpp
  matrix/sparse_product.cpp
  matrix/stacked_rows.cpp
  matrix/subdomain.cpp
  matrix/surroundings.cpp
  matrix/transpose.cpp
  krylov/bcgs.cpp
  krylov/cg.cpp
  krylov/chebyshev.cpp
  krylov/eigenvalues.cpp
  krylov/gram_schmidt.cpp
  krylov/minres.cpp
  krylov/one_pass.cpp
  krylov/pgmres.cpp
  krylov/preonly.cpp
  krylov/restarted.cpp
  krylov/richardson.cpp
  krylov/stop_test.cpp
  krylov/tfqmr.cpp
  grid/restriction.cpp
  grid/star_pattern.cpp
  grid/transfer.cpp
  precond/ilu.cpp
  precond/jacobi.cpp
  precond/lu.cpp
  precond/multicolor.cpp
  precond/multigrid/aggregates.cpp
  precond/multigrid/algebraic.cpp
  precond/multigrid/strength.cpp
  precond/multigrid/tentative.cpp
  precond/pbjacobi.cpp
  precond/shift.cpp
  precond/sor.cpp
  precond/triangular_factor.cpp
)
add_library(Krait::krait ALIAS krait)
target_include_directories(krait PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(krait PUBLIC cxx_std_20)

# What the library, and the tests of its insides, are compiled with.
add_library(krait_internals INTERFACE)
target_include_directories(krait_internals INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(krait_internals INTERFACE
  KRAIT_WITH_CUDA=$<BOOL:${KRAIT_WITH_CUDA}> KRAIT_WITH_MPI=$<BOOL:${KRAIT_WITH_MPI}>)
target_link_libraries(krait_internals INTERFACE fmt::fmt)
target_link_libraries(krait PRIVATE krait_internals LAPACK::LAPACK OpenMP::OpenMP_CXX ZLIB::ZLIB)

if(KRAIT_WITH_MPI)
  target_sources(krait PRIVATE
    core/mpi/channel.cpp
    core/mpi/mpi_communicator.cpp
    core/mpi/mpi_world.cpp
    context/mpi_context.cpp
  )
  target_link_libraries(krait PRIVATE MPI::MPI_CXX)
endif()

if(KRAIT_WITH_CUDA)
  target_sources(krait PRIVATE
    backend/cuda/arnoldi_kernel.cu
    backend/cuda/basis_kernels.cu
    backend/cuda/cuda_device.cu
    backend/cuda/dense_kernels.cu
    backend/cuda/index_kernels.cu
    backend/cuda/product_kernels.cu
    backend/cuda/status.cu
    backend/cuda/triangular_kernels.cu
  )
  # Static, so that the same binary starts on a machine without CUDA.
  target_link_libraries(krait PRIVATE CUDA::cudart_static ${CMAKE_DL_LIBS})
  # Where to find cuSOLVER, which is loaded on first use.
  target_link_options(krait INTERFACE "$<HOST_LINK:LINKER:-rpath,${CUDAToolkit_LIBRARY_DIR}>")
  # {fmt} 9 needs that definition under nvcc.
  target_compile_options(krait PUBLIC
    "$<$<COMPILE_LANGUAGE:CUDA>:-std=c++20;--expt-relaxed-constexpr;--extended-lambda;-DFMT_USE_CONSTEXPR=1>")
endif()
