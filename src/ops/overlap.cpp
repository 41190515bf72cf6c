#include "ops/overlap.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "support/shape.hpp"

namespace rowjit {
namespace {

constexpr int kMostSteps = 100000;

// Asks whether the sum of stride * index over some terms can be a target, with each index in a
// range of its own. Taken from the largest stride down, most layouts leave one index to try.
class Equation {
 public:
  explicit Equation(std::int64_t target) : target_(target) {}

  void add(std::int64_t stride, std::int64_t first, std::int64_t last) {
    target_ -= stride * (stride < 0 ? last : first);
    if (stride == 0 || first == last) return;
    Term* const end = terms_.data() + count_;
    Term* const term = std::find_if(
        terms_.data(), end, [&](const Term& each) { return each.stride <= std::abs(stride); });
    if (term == end || term->stride != std::abs(stride)) {
      std::move_backward(term, end, end + 1);
      *term = {std::abs(stride), 0};
      ++count_;
    }
    term->last += last - first;
  }

  bool may_hold() {
    std::int64_t reach = 0;
    for (std::size_t i = 0; i < count_; ++i) reach += terms_[i].stride * terms_[i].last;
    return search(0, target_, reach);
  }

 private:
  struct Term {
    std::int64_t stride;
    std::int64_t last;
  };

  bool search(std::size_t at, std::int64_t target, std::int64_t reach) {
    if (target < 0 || target > reach) return false;
    if (target == 0 || ++steps_ > kMostSteps) return true;
    const Term& term = terms_[at];
    reach -= term.stride * term.last;
    for (std::int64_t index = std::min(term.last, target / term.stride);
         index >= 0 && target - index * term.stride <= reach; --index) {
      if (search(at + 1, target - index * term.stride, reach)) return true;
    }
    return false;
  }

  std::array<Term, 2 * (kMaxRank + 1)> terms_{};
  std::size_t count_ = 0;
  std::int64_t target_;
  int steps_ = 0;
};

void add_bytes(Equation& equation, const Tensor& tensor, std::int64_t sign) {
  const auto size = static_cast<std::int64_t>(size_of(tensor.dtype));
  const Dims strides = strides_of(tensor);
  equation.add(sign, 0, size - 1);
  for (std::size_t axis = 0; axis < strides.size(); ++axis) {
    if (tensor.shape[axis] > 1)
      equation.add(sign * size * strides[axis], 0, tensor.shape[axis] - 1);
  }
}

// The addresses of a tensor's lowest byte and past its highest. They are equal if it is empty.
std::pair<std::uintptr_t, std::uintptr_t> bounds_of(const Tensor& tensor) {
  std::int64_t lowest = 0;
  std::int64_t end = 1;
  for (std::size_t axis = tensor.shape.size(); axis-- > 0;) {
    if (tensor.shape[axis] == 0) return {0, 0};
    const std::int64_t reach =
        (tensor.strides.empty() ? end : tensor.strides[axis]) * (tensor.shape[axis] - 1);
    (reach < 0 ? lowest : end) += reach;
  }
  const auto address = reinterpret_cast<std::uintptr_t>(tensor.data);
  return {address + lowest * size_of(tensor.dtype), address + end * size_of(tensor.dtype)};
}

// Whether each axis steps over all that comes after it, as in a slice of a row-major tensor.
bool is_nested(const Tensor& tensor) {
  std::int64_t reach = 0;
  for (std::size_t axis = tensor.strides.size(); axis-- > 0;) {
    if (tensor.shape[axis] <= 1) continue;
    if (tensor.strides[axis] <= reach) return false;
    reach += tensor.strides[axis] * (tensor.shape[axis] - 1);
  }
  return true;
}

}  // namespace

bool overlap(const Tensor& a, const Tensor& b) {
  const auto [a_first, a_end] = bounds_of(a);
  const auto [b_first, b_end] = bounds_of(b);
  if (a_end <= b_first || b_end <= a_first) return false;
  Equation equation(reinterpret_cast<std::intptr_t>(b.data) -
                    reinterpret_cast<std::intptr_t>(a.data));
  add_bytes(equation, a, 1);
  add_bytes(equation, b, -1);
  return equation.may_hold();
}

bool overlaps_itself(const Tensor& tensor) {
  if (is_nested(tensor) || element_count(tensor.shape) == 0) return false;
  // Two elements differ first on some axis, and by anything on the later ones.
  for (std::size_t first = 0; first < tensor.shape.size(); ++first) {
    if (tensor.shape[first] == 1) continue;
    Equation equation(0);
    for (std::size_t axis = first; axis < tensor.shape.size(); ++axis) {
      const std::int64_t most = tensor.shape[axis] - 1;
      if (most > 0) equation.add(tensor.strides[axis], axis == first ? 1 : -most, most);
    }
    if (equation.may_hold()) return true;
  }
  return false;
}

}  // namespace rowjit
