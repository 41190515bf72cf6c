// The phases of a stream that do more than reduce. They compute a value wherever they need it, so
// it must follow from the inputs' own column.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

// Whether a stream can do all of the program's phases.
bool can_stream_phases(const Program& program);

// Adds their shared memory, and returns what a block must do before any block of its row searches.
Body open_searches(Draft& draft);

// It leaves the results as any phase of a stream does. With `ends_in_one`, only one block gets
// them, and the others leave.
Body search_long_row(Draft& draft, std::size_t phase, bool ends_in_one);

// How many blocks an SM should have the registers for. Left to itself, the assembler takes anything
// from 40 to 180 for kernels that are much alike.
int resident_searchers(const Draft& draft);

// For a phase that is a top_k, a hold or a look-up.
Body recall_in_stream(Draft& draft, std::size_t phase);

}  // namespace rowjit
