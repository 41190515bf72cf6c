/* A running sum through the C interface. */
#include <cuda_runtime_api.h>
#include <rowjit/rowjit.h>
#include <stdio.h>
#include <stdlib.h>

static void require(int holds, const char* message) {
  if (holds) return;
  puts(message);
  exit(1);
}

static void check(rowjit_status status) { require(status == ROWJIT_OK, rowjit_last_error()); }
static void check_cuda(cudaError_t status) {
  require(status == cudaSuccess, cudaGetErrorString(status));
}

static void bind_in_place(rowjit_call* call, void* data) {
  const int64_t shape[] = {2, 3};
  check(rowjit_call_bind(call, "x", data, ROWJIT_F32, 2, shape, NULL));
  check(rowjit_call_bind(call, "y", data, ROWJIT_F32, 2, shape, NULL));
}

static void run_on_gpu(rowjit_call* call, float* values, size_t bytes) {
  rowjit_engine* engine = NULL;
  void* device = NULL;
  check(rowjit_engine_create(NULL, &engine));
  check_cuda(cudaMalloc(&device, bytes));
  check_cuda(cudaMemcpy(device, values, bytes, cudaMemcpyHostToDevice));
  bind_in_place(call, device);
  check(rowjit_engine_run(engine, call, NULL));
  check_cuda(cudaMemcpy(values, device, bytes, cudaMemcpyDeviceToHost));
  check_cuda(cudaFree(device));
  rowjit_engine_destroy(engine);
}

int main(void) {
  float values[] = {1, 2, 3, 4, 5, 6};
  rowjit_op* op = NULL;
  rowjit_call* call = NULL;
  check(rowjit_op_builtin("cumsum", &op));
  check(rowjit_call_create(op, &call));

  int gpus = 0;
  if (cudaGetDeviceCount(&gpus) == cudaSuccess && gpus > 0) {
    run_on_gpu(call, values, sizeof values);
  } else {
    bind_in_place(call, values);
    check(rowjit_interpret(call));
  }
  require(values[2] == 6 && values[5] == 15, "the sums are wrong");
  puts(gpus > 0 ? "the GPU's result is right" : "no GPU, so only the reference was computed");

  rowjit_call_destroy(call);
  rowjit_op_destroy(op);
  return 0;
}
