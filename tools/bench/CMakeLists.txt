add_executable(rowjit_compile_costs compile_costs.cpp)
target_link_libraries(rowjit_compile_costs PRIVATE rowjit rowjit_internal)
set_target_properties(rowjit_compile_costs PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
