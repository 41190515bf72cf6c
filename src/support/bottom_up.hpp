// Recursion without the call stack. A program may be one chain of thousands of nodes, and the
// caller's thread may have a small stack.
#pragma once

#include <optional>
#include <utility>
#include <vector>

namespace rowjit {

// Computes what this function would, in the same order:
//
//   f(key) = known(key), or else make(key, [f(source) for each source in sources(key)])
template <class Result, class Key, class Known, class Sources, class Make>
Result bottom_up(const Key& root, Known known, Sources sources, Make make) {
  struct Frame {
    Key key;
    std::vector<Key> sources;
    std::vector<Result> results = {};
  };
  if (std::optional<Result> result = known(root)) return *std::move(result);
  std::vector<Frame> frames{{root, sources(root)}};
  for (;;) {
    Frame& frame = frames.back();
    if (frame.results.size() == frame.sources.size()) {
      Result result = make(frame.key, frame.results);
      frames.pop_back();
      if (frames.empty()) return result;
      frames.back().results.push_back(std::move(result));
    } else if (const Key& next = frame.sources[frame.results.size()];
               std::optional<Result> result = known(next)) {
      frame.results.push_back(*std::move(result));
    } else {
      frames.push_back({next, sources(next)});
    }
  }
}

// For `known`: what a map holds for the key.
template <class Map>
std::optional<typename Map::mapped_type> found_in(const Map& map,
                                                  const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found != map.end() ? std::optional(found->second) : std::nullopt;
}

}  // namespace rowjit
