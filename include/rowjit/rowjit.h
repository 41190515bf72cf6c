/* The C interface of rowjit. It follows the C++ one, whose headers tell more.
 *
 *   rowjit_call_bind(call, "x", logits, ROWJIT_BF16, 2, shape, NULL);
 *   if (rowjit_engine_run(engine, call, stream) != ROWJIT_OK) puts(rowjit_last_error());
 *
 * No exception leaves it. A function that makes a handle sets it to NULL if it fails, and each
 * destroy function takes NULL. Threads may share engines, ops and generators, but not calls or
 * options.
 */
#ifndef ROWJIT_ROWJIT_H
#define ROWJIT_ROWJIT_H

/* NOLINTBEGIN(modernize-use-using) */
#include <stddef.h>
#include <stdint.h>

struct CUstream_st;

typedef struct rowjit_op rowjit_op;
typedef struct rowjit_call rowjit_call;
typedef struct rowjit_options rowjit_options;
typedef struct rowjit_engine rowjit_engine;
typedef struct rowjit_generator rowjit_generator;

/* In device memory it must lie at a multiple of 16 bytes. */
typedef struct rowjit_random_state {
  uint64_t seed;
  uint64_t offset;
} rowjit_random_state;

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

#define ROWJIT_MAX_RANK 8

/* A failure's status says who must act. */
typedef int rowjit_status;
enum { ROWJIT_OK, ROWJIT_ERROR_INPUT, ROWJIT_ERROR_ENVIRONMENT, ROWJIT_ERROR_INTERNAL };

typedef int rowjit_dtype;
enum {
  ROWJIT_F16,
  ROWJIT_BF16,
  ROWJIT_F32,
  ROWJIT_F64,
  ROWJIT_I32,
  ROWJIT_I64,
  ROWJIT_BOOL,
  ROWJIT_U32,
  ROWJIT_F8E4M3,
  ROWJIT_F8E5M2,
  ROWJIT_E8M0,
  ROWJIT_I8,
  ROWJIT_U8
};

typedef int rowjit_event;
enum { ROWJIT_EVENT_DISK_HIT, ROWJIT_EVENT_COMPILE, ROWJIT_EVENT_MISS, ROWJIT_EVENT_WARNING };

typedef void (*rowjit_log)(void* user, rowjit_event event, const char* message, const char* kernel,
                           double seconds);
typedef void (*rowjit_progress)(void* user, size_t done, size_t total);

const char* rowjit_version(void);

/* The message of this thread's last failure. It is valid until its next one. */
const char* rowjit_last_error(void);

rowjit_status rowjit_op_builtin(const char* name, rowjit_op** op);
rowjit_status rowjit_op_parse(const char* text, const char* name, rowjit_op** op);
rowjit_status rowjit_op_load(const char* path, rowjit_op** op);
rowjit_status rowjit_op_backward(const rowjit_op* forward, rowjit_op** op);
void rowjit_op_destroy(rowjit_op* op);

/* A call keeps what it needs of its op. It can be bound again and run many times. */
rowjit_status rowjit_call_create(const rowjit_op* op, rowjit_call** call);
void rowjit_call_destroy(rowjit_call* call);

/* Strides count elements, and NULL means dense and row-major. */
rowjit_status rowjit_call_bind(rowjit_call* call, const char* operand, const void* data,
                               rowjit_dtype dtype, size_t rank, const int64_t* shape,
                               const int64_t* strides);
rowjit_status rowjit_call_set(rowjit_call* call, const char* setting, double value);
rowjit_status rowjit_call_set_integer(rowjit_call* call, const char* setting, int64_t value);
rowjit_status rowjit_call_set_choice(rowjit_call* call, const char* setting, const char* choice);
rowjit_status rowjit_call_along(rowjit_call* call, int axis);
rowjit_status rowjit_call_along_axes(rowjit_call* call, size_t count, const int* axes);
rowjit_status rowjit_call_use_workspace(rowjit_call* call, void* data, size_t bytes);

/* The dtype and shape that an output must have, once the inputs are bound. */
rowjit_status rowjit_call_output(const rowjit_call* call, const char* name, rowjit_dtype* dtype,
                                 size_t* rank, int64_t shape[ROWJIT_MAX_RANK]);

/* Sets `reads` to 1 if the call reads this input, and else to 0. */
rowjit_status rowjit_call_reads(const rowjit_call* call, const char* input, int* reads);

/* Computes a call on host memory in float64. It is for checking, and is slow. */
rowjit_status rowjit_interpret(const rowjit_call* call);

/* The names are those of the members of rowjit::EngineOptions. A flag is "1" or "0", "jit" may
 * also be "background", and "tuning" has colons between its files. */
rowjit_status rowjit_options_create(rowjit_options** options);
rowjit_status rowjit_options_set(rowjit_options* options, const char* name, const char* value);
rowjit_status rowjit_options_set_log(rowjit_options* options, rowjit_log log, void* user);
void rowjit_options_destroy(rowjit_options* options);

/* `options` may be NULL. A stream is a CUstream or a cudaStream_t. */
rowjit_status rowjit_engine_create(const rowjit_options* options, rowjit_engine** engine);
void rowjit_engine_destroy(rowjit_engine* engine);

rowjit_status rowjit_engine_run(rowjit_engine* engine, const rowjit_call* call,
                                struct CUstream_st* stream);

rowjit_status rowjit_generator_create(rowjit_random_state state, rowjit_generator** generator);
void rowjit_generator_destroy(rowjit_generator* generator);
rowjit_status rowjit_generator_state(const rowjit_generator* generator, rowjit_random_state* state);
rowjit_status rowjit_generator_restore(rowjit_generator* generator, rowjit_random_state state);
rowjit_status rowjit_generator_skip(rowjit_generator* generator, uint64_t blocks);

rowjit_status rowjit_call_draw_from(rowjit_call* call, rowjit_random_state state);
rowjit_status rowjit_call_draw_from_device(rowjit_call* call, const rowjit_random_state* state);

/* `used` gets the state that the call drew from, and may be NULL. For the second function both
 * states are in device memory. */
rowjit_status rowjit_engine_run_with_generator(rowjit_engine* engine, const rowjit_call* call,
                                               rowjit_generator* generator,
                                               rowjit_random_state* used,
                                               struct CUstream_st* stream);
rowjit_status rowjit_engine_run_with_device_state(rowjit_engine* engine, const rowjit_call* call,
                                                  rowjit_random_state* state,
                                                  rowjit_random_state* used,
                                                  struct CUstream_st* stream);

/* Compiles and loads the kernels of every call like this one whose shape fits `shape`, such as
 * "B,V=1..65536". The call's operands give the dtypes, and their data may be NULL. With a NULL
 * `shape` it is only for the call as it is. `layout` names a layout class, and NULL means "dense".
 * `progress` may be NULL. */
rowjit_status rowjit_engine_prepare(rowjit_engine* engine, const rowjit_call* call,
                                    const char* shape, const char* layout,
                                    struct CUstream_st* stream, rowjit_progress progress,
                                    void* user);
rowjit_status rowjit_engine_prepare_workload(rowjit_engine* engine, const char* path,
                                             struct CUstream_st* stream, rowjit_progress progress,
                                             void* user);

rowjit_status rowjit_engine_workspace_bytes(rowjit_engine* engine, const rowjit_call* call,
                                            struct CUstream_st* stream, size_t* bytes);

/* The names are those of the members of rowjit::EngineCounters. */
rowjit_status rowjit_engine_counter(const rowjit_engine* engine, const char* name, double* value);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using) */

#endif
