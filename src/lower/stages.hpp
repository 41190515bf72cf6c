// Each stage of a long program's split makes all the passes up to its own, so that one function
// serves all of them. With a function for each, the code would grow as the square of the program.
#pragma once

#include "lower/draft.hpp"

namespace rowjit {

class Stages {
 public:
  explicit Stages(Draft& draft);

  [[nodiscard]] bool take(std::size_t phase) const { return phase < end_; }
  void add_launches(std::size_t phase);

 private:
  [[nodiscard]] TileWork passes() const;
  [[nodiscard]] TileWork merges() const;

  Draft& draft_;
  const std::vector<Phase>& phases_;
  std::size_t end_ = 0;
  bool has_functions_ = false;
};

}  // namespace rowjit
