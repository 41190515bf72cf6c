// The addresses of a thread's elements in a row at any stride.
#ifndef ROWJIT_STEPS_CUH
#define ROWJIT_STEPS_CUH

#include "strides.cuh"

namespace rowjit::device {

// steps[n] is the address of the column that lies n after `column`.
template <class T, class Stride>
class Steps {
 public:
  ROWJIT_DEVICE Steps(T* row, i64 column, Stride stride)
      : row_(row), column_(column), stride_(stride) {}

  ROWJIT_DEVICE T* operator[](int step) const { return row_ + (column_ + step) * stride_; }

 private:
  T* row_;
  i64 column_;
  Stride stride_;
};

// The compiler would work out each address from the kernel's arguments, in eight instructions and
// not two, if it could see where these values come from.
template <class T>
class Steps<T, i64> {
 public:
  ROWJIT_DEVICE Steps(T* row, i64 column, i64 stride)
      : first_(forgotten(row + column * stride)), bytes_(forgotten(stride * i64{sizeof(T)})) {}

  ROWJIT_DEVICE T* operator[](int step) const { return bytes_after(first_, step * bytes_); }

 private:
  T* first_;
  i64 bytes_;
};

template <class T>
class Steps<T, TwoAxes> {
 public:
  ROWJIT_DEVICE Steps(T* row, i64 column, const TwoAxes& axes)
      : inner_(row, column, axes.inner),
        jump_(forgotten(axes.jump * i64{sizeof(T)})),
        column_(u32(column)),
        reciprocal_(axes.reciprocal) {}

  ROWJIT_DEVICE T* operator[](int step) const {
    return bytes_after(inner_[step], i64{quotient(column_ + step, reciprocal_)} * jump_);
  }

 private:
  Steps<T, i64> inner_;
  i64 jump_;
  u32 column_;
  u64 reciprocal_;
};

}  // namespace rowjit::device

#endif
