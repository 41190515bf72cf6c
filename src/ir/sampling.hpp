// The draw of a token, as a formula of other nodes, and how to recognise it in a program.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.hpp"

namespace rowjit {

struct SampleOperands {
  NodeId logits = 0;
  NodeId temperature = 0;
  std::optional<NodeId> top_k = {};
  std::optional<NodeId> top_p = {};
  std::optional<NodeId> min_p = {};
  NodeId high_word = 0;  // Two random words for the row.
  NodeId low_word = 0;

  [[nodiscard]] std::vector<NodeId> all() const;
};

struct Sample {
  NodeId index = 0;     // Of the token, or -1.
  NodeId exponent = 0;  // Each token's weight is the exp() of this.
};

Sample add_sample(Graph& graph, SampleOperands operands);

// The nodes of a sample that a kernel can find without going through the formula.
struct SampleMatch {
  SampleOperands operands;
  NodeId token = 0;  // A sum, which only the sample's index takes.
  NodeId max = 0;
  std::optional<NodeId> sum_of_weights = {};  // If the program has that too.
};

std::vector<SampleMatch> find_samples(const Program& program);

}  // namespace rowjit
