# A project that has rowjit as a subdirectory.
cmake_minimum_required(VERSION 3.25)
project(rowjit_parent LANGUAGES C CXX)
add_subdirectory(../.. rowjit)
add_subdirectory(../../tools/examples examples)
