// How a schedule reaches each operand, and what shared memory that takes.
#pragma once

#include "lower/module.hpp"

namespace rowjit {

inline constexpr std::size_t kLineBytes = 128;

// By operand.
std::vector<View> plan_views(const Signature& signature, const Bucket& bucket,
                             const Schedule& schedule);

// The files of templates/ that the view needs.
std::vector<std::string> templates_of(const View& view);

// The shared memory of a staged view. It follows the classes in templates/, which assert that.
std::size_t stage_bytes(const View& view, const Schedule& schedule);

// Whether a tile of rows side by side may span two of the rows' axes.
bool can_have_seams(const Program& program, const Bucket& bucket, const Schedule& schedule);

// Whether Loads::late is for this input: it has a value for each element, and is not the first such
// one, and no reduction or scan takes it.
bool can_load_late(const Program& program, std::size_t input);

}  // namespace rowjit
