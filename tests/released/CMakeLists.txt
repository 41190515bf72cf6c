# Each folder holds the programs of one release, built as its users would build them.
enable_language(C)

file(GLOB programs CONFIGURE_DEPENDS */interface.cpp */interface.c)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  cmake_path(GET program EXTENSION extension)
  string(SUBSTRING ${extension} 1 -1 language)
  set(target released_${release}_${language})

  add_executable(${target} "${program}")
  target_link_libraries(${target} PRIVATE rowjit::rowjit)
  target_compile_options(${target} PRIVATE -O0)
  # A frozen file cannot be changed to quiet a new warning.
  set_target_properties(${target} PROPERTIES
    C_STANDARD 99 C_STANDARD_REQUIRED ON C_EXTENSIONS OFF COMPILE_WARNING_AS_ERROR OFF)

  add_test(NAME "released: ${release} ${language}" COMMAND ${target} "${folder}")
  set_tests_properties("released: ${release} ${language}" PROPERTIES
    LABELS released ENVIRONMENT "ROWJIT_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache")
endforeach()

if(ROWJIT_BUILD_PYTHON)
  add_test(NAME "released: python" COMMAND "${PROJECT_SOURCE_DIR}/tests/python/run"
    "${PROJECT_BINARY_DIR}" tests/released/test_released.py)
  set_tests_properties("released: python" PROPERTIES LABELS released)
endif()
