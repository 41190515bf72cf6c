find_package(Catch2 REQUIRED)
list(APPEND CMAKE_MODULE_PATH "${Catch2_DIR}")
include(Catch)

# The host twin compiles thousands of kernels, which Clang does in half the time that GCC takes.
find_program(ROWJIT_HOST_COMPILER NAMES clang++-14 clang++ "${CMAKE_CXX_COMPILER}")

# Catch2 2 is one header whose main() is slow to compile, so all the test programs share one.
file(GLOB common_sources CONFIGURE_DEPENDS common/*.cpp)
add_library(test_common STATIC ${common_sources})
target_include_directories(test_common PUBLIC . ../tools)
target_link_libraries(test_common PUBLIC rowjit_commands Catch2::Catch2)
target_compile_definitions(test_common PUBLIC
  "ROWJIT_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\""
  "ROWJIT_COMMAND=\"${PROJECT_BINARY_DIR}/rowjit\""
  "ROWJIT_HOST_COMPILER=\"${ROWJIT_HOST_COMPILER}\"")
# The tests spend their time in the library, and compile much faster without optimisation.
target_compile_options(test_common PUBLIC -O0)
add_dependencies(test_common rowjit_cli)
set_source_files_properties(common/main.cpp PROPERTIES COMPILE_OPTIONS -fno-sanitize=all)

# The same kernel tests run on the host twin and on the GPU.
file(GLOB kernel_sources CONFIGURE_DEPENDS kernels/*.cpp)
add_library(kernel_tests OBJECT ${kernel_sources})
target_link_libraries(kernel_tests PUBLIC test_common)
rowjit_compile_by_folder(kernel_tests)

# The same runtime tests run on the mock driver and on the GPU.
add_executable(embedder embedder/main.cpp)
target_link_libraries(embedder PRIVATE rowjit_core)
file(GLOB runtime_sources CONFIGURE_DEPENDS runtime/*.cpp)
add_library(runtime_tests OBJECT ${runtime_sources})
target_link_libraries(runtime_tests PUBLIC test_common)
target_compile_definitions(runtime_tests PRIVATE "ROWJIT_EMBEDDER=\"$<TARGET_FILE:embedder>\"")
add_dependencies(runtime_tests embedder)
rowjit_compile_by_folder(runtime_tests)

add_library(mock_driver SHARED mock_driver/driver.cpp)
target_link_libraries(mock_driver PRIVATE rowjit_internal)
set_target_properties(mock_driver PROPERTIES
  OUTPUT_NAME cuda SOVERSION 1 LIBRARY_OUTPUT_DIRECTORY mock_driver)

foreach(suite unit golden compile cli host mock gpu)
  file(GLOB sources CONFIGURE_DEPENDS ${suite}/*.cpp)
  add_executable(${suite}_tests ${sources})
  target_link_libraries(${suite}_tests PRIVATE test_common)
  rowjit_compile_by_folder(${suite}_tests)
  catch_discover_tests(${suite}_tests TEST_PREFIX "${suite}: "
    PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 900 LABELS ${suite})
endforeach()
target_link_libraries(unit_tests PRIVATE rowjit_cost_fitting)
target_link_libraries(host_tests PRIVATE kernel_tests)
target_include_directories(host_tests PRIVATE ../templates)
target_link_libraries(gpu_tests PRIVATE kernel_tests runtime_tests)
# Once it is loaded, it is what the name libcuda.so.1 finds. An old-style run path goes before a real
# driver in LD_LIBRARY_PATH.
target_link_libraries(mock_tests PRIVATE runtime_tests mock_driver)
target_link_options(mock_tests PRIVATE LINKER:--no-as-needed,--disable-new-dtags)
target_compile_definitions(mock_tests PRIVATE
  "ROWJIT_MOCK_DIRECTORY=\"$<TARGET_FILE_DIR:mock_driver>\"")
# A fortified longjmp refuses to change stacks.
set_source_files_properties(host/twin.cpp PROPERTIES COMPILE_OPTIONS "-O2;-U_FORTIFY_SOURCE")
set_target_properties(host_tests PROPERTIES ENABLE_EXPORTS ON)
set_source_files_properties(host/templates_test.cpp PROPERTIES COMPILE_OPTIONS -Wno-unknown-pragmas)

if(ROWJIT_BUILD_PYTHON)
  add_test(NAME "python: all" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/python/run" "${PROJECT_BINARY_DIR}")
  set_tests_properties("python: all" PROPERTIES LABELS python)
endif()

add_subdirectory(released)

if(ROWJIT_INSTALL)
  foreach(kind installed subdirectory)
    add_test(NAME "install: ${kind}" COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/install/run" ${kind}
      "${PROJECT_BINARY_DIR}" "${cuda_root}")
    set_tests_properties("install: ${kind}" PROPERTIES SKIP_RETURN_CODE 77 LABELS install COST 100)
  endforeach()
endif()

# Every build compiles the fuzz targets; tools/fuzz links them with libFuzzer.
foreach(target program npy)
  add_library(${target}_fuzz_code OBJECT fuzz/${target}_fuzz.cpp)
  target_link_libraries(${target}_fuzz_code PUBLIC rowjit_commands)
  if(CMAKE_CXX_FLAGS MATCHES "fuzzer-no-link")
    add_executable(${target}_fuzz)
    target_link_libraries(${target}_fuzz PRIVATE ${target}_fuzz_code -fsanitize=fuzzer)
  endif()
endforeach()
