/* A user's C99 program on the whole C interface. Its argument is the folder that it lies in. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rowjit/rowjit.h>

#define EXPECT(condition) expect((condition), __LINE__)
#define OK(call) EXPECT((call) == ROWJIT_OK)

static const char* folder;
static const int64_t square[] = {2, 2};

static void expect(int holds, int line) {
  if (holds) return;
  fprintf(stderr, "%s:%d: does not hold; the last error: %s\n", __FILE__, line,
          rowjit_last_error());
  exit(1);
}

static int is_near(double value, double wanted) {
  return value - wanted < 1e-6 && wanted - value < 1e-6;
}

/* It is valid until the next call. */
static const char* path_of(const char* name) {
  static char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  return path;
}

static rowjit_call* call_taking(rowjit_op* op) {
  rowjit_call* call = NULL;
  OK(rowjit_call_create(op, &call));
  rowjit_op_destroy(op);
  return call;
}

static rowjit_call* builtin_call(const char* name) {
  rowjit_op* op = NULL;
  OK(rowjit_op_builtin(name, &op));
  return call_taking(op);
}

/* Bindings for other languages copy the numbers. */
static void check_constants(void) {
  const rowjit_status statuses[] = {ROWJIT_OK, ROWJIT_ERROR_INPUT, ROWJIT_ERROR_ENVIRONMENT,
                                    ROWJIT_ERROR_INTERNAL};
  const rowjit_dtype dtypes[] = {ROWJIT_F16, ROWJIT_BF16, ROWJIT_F32,  ROWJIT_F64,
                                 ROWJIT_I32, ROWJIT_I64,  ROWJIT_BOOL, ROWJIT_U32};
  const rowjit_event events[] = {ROWJIT_EVENT_DISK_HIT, ROWJIT_EVENT_COMPILE, ROWJIT_EVENT_MISS,
                                 ROWJIT_EVENT_WARNING};
  for (int i = 0; i < 4; ++i) EXPECT(statuses[i] == i && events[i] == i);
  for (int i = 0; i < 8; ++i) EXPECT(dtypes[i] == i);
  EXPECT(ROWJIT_MAX_RANK >= 8 && sizeof(rowjit_random_state) == 16);
  EXPECT(strlen(rowjit_version()) > 0);
}

static void check_failure(void) {
  rowjit_op* op = NULL;
  EXPECT(rowjit_op_load(path_of("no such file.rj"), &op) == ROWJIT_ERROR_INPUT);
  EXPECT(op == NULL && strlen(rowjit_last_error()) > 0);
  rowjit_op_destroy(NULL);
  rowjit_call_destroy(NULL);
  rowjit_options_destroy(NULL);
  rowjit_engine_destroy(NULL);
  rowjit_generator_destroy(NULL);
}

static void check_settings(void) {
  const double x[] = {0, 1.0986122887, 0, 0};
  const int32_t target[] = {1, 7};
  float loss[2] = {-1, -1};
  rowjit_dtype dtype = ROWJIT_BOOL;
  size_t rank = 0;
  int64_t shape[ROWJIT_MAX_RANK];
  rowjit_call* call = builtin_call("cross_entropy");
  OK(rowjit_call_bind(call, "x", x, ROWJIT_F64, 2, square, NULL));
  OK(rowjit_call_bind(call, "target", target, ROWJIT_I32, 1, square, NULL));
  OK(rowjit_call_set_choice(call, "reduction", "none"));
  OK(rowjit_call_set_integer(call, "ignore_index", 7));
  OK(rowjit_call_set(call, "label_smoothing", 0.5));
  OK(rowjit_call_use_workspace(call, NULL, 0));
  OK(rowjit_call_output(call, "loss", &dtype, &rank, shape));
  EXPECT(dtype == ROWJIT_F64 && rank == 1 && shape[0] == 2);
  OK(rowjit_call_bind(call, "loss", loss, ROWJIT_F32, rank, shape, NULL));
  OK(rowjit_interpret(call));
  EXPECT(is_near(loss[0], 0.5623351) && loss[1] == 0);
  rowjit_call_destroy(call);
}

static void check_halves_and_strides(void) {
  const rowjit_dtype dtypes[] = {ROWJIT_F16, ROWJIT_BF16};
  /* 1, 2, 3 and 4, and then 1, 3, 3 and 7. */
  const uint16_t x[2][4] = {{0x3c00, 0x4000, 0x4200, 0x4400}, {0x3f80, 0x4000, 0x4040, 0x4080}};
  const uint16_t sums[2][4] = {{0x3c00, 0x4200, 0x4200, 0x4700}, {0x3f80, 0x4040, 0x4040, 0x40e0}};
  const int64_t transposed[] = {1, 2};
  rowjit_call* call = builtin_call("cumsum");
  OK(rowjit_call_along(call, 0));
  for (int i = 0; i < 2; ++i) {
    uint16_t y[4] = {0};
    OK(rowjit_call_bind(call, "x", x[i], dtypes[i], 2, square, transposed));
    OK(rowjit_call_bind(call, "y", y, dtypes[i], 2, square, NULL));
    OK(rowjit_interpret(call));
    EXPECT(memcmp(y, sums[i], sizeof y) == 0);
  }
  rowjit_call_destroy(call);
}

static void check_programs(void) {
  const float x[] = {0, 1.0986123F, 2, 2};
  const float dy[] = {1, 2, 3, 4};
  float result[4] = {0};
  int reads = -1;
  rowjit_op* op = NULL;
  rowjit_op* backward = NULL;

  OK(rowjit_op_load(path_of("programs/softcap.rj"), &op));
  rowjit_call* call = call_taking(op);
  OK(rowjit_call_set(call, "cap", 1));
  OK(rowjit_call_bind(call, "x", x, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_call_bind(call, "y", result, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_interpret(call));
  EXPECT(is_near(result[0], 0.3100255) && is_near(result[3], 0.5));
  rowjit_call_destroy(call);

  OK(rowjit_op_parse("input x\noutput y = 2 * cumsum(x)", "twice", &op));
  OK(rowjit_op_backward(op, &backward));
  rowjit_op_destroy(op);
  call = call_taking(backward);
  OK(rowjit_call_bind(call, "x", x, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_call_bind(call, "dy", dy, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_call_bind(call, "dx", result, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_call_reads(call, "x", &reads));
  EXPECT(reads == 0);
  OK(rowjit_call_reads(call, "dy", &reads));
  EXPECT(reads == 1);
  OK(rowjit_interpret(call));
  EXPECT(result[0] == 6 && result[1] == 4 && result[2] == 14 && result[3] == 8);
  rowjit_call_destroy(call);
}

static void check_generators(void) {
  const rowjit_random_state start = {42, 1};
  rowjit_random_state state = {.seed = 0, .offset = 0};
  rowjit_generator* generator = NULL;
  OK(rowjit_generator_create(start, &generator));
  OK(rowjit_generator_skip(generator, 250));
  OK(rowjit_generator_state(generator, &state));
  EXPECT(state.seed == 42 && state.offset == 251);

  const uint32_t wanted[] = {1941857325, 167396271, 2900269403, 4283195850, 3624093114};
  const int64_t count = 5;
  uint32_t words[5] = {0};
  rowjit_call* call = builtin_call("random_bits");
  OK(rowjit_call_bind(call, "y", words, ROWJIT_U32, 1, &count, NULL));
  OK(rowjit_call_draw_from_device(call, NULL));
  OK(rowjit_call_draw_from(call, state));
  OK(rowjit_interpret(call));
  EXPECT(memcmp(words, wanted, sizeof words) == 0);
  rowjit_call_destroy(call);

  OK(rowjit_generator_restore(generator, start));
  OK(rowjit_generator_state(generator, &state));
  EXPECT(state.offset == 1);
  rowjit_generator_destroy(generator);
}

static void count_compiles(void* user, rowjit_event event, const char* message, const char* kernel,
                           double seconds) {
  EXPECT(message != NULL && kernel != NULL && seconds >= 0);
  if (event == ROWJIT_EVENT_COMPILE) ++*(int*)user;
}

static void note_if_done(void* user, size_t done, size_t total) { *(int*)user = done == total; }

static void check_option_names(void) {
  const char* const pairs[][2] = {{"cache_dir", "cache"},      {"cache_max_bytes", "1048576"},
                                  {"dump_dir", "dump"},        {"jit", "0"},
                                  {"jit", "background"},       {"jit", "1"},
                                  {"tuning", "a.json:b.json"}, {"builtin_tuning", "0"},
                                  {"batch_invariant", "1"},    {"dependent_launch", "0"}};
  rowjit_options* options = NULL;
  OK(rowjit_options_create(&options));
  for (size_t i = 0; i < sizeof pairs / sizeof pairs[0]; ++i)
    OK(rowjit_options_set(options, pairs[i][0], pairs[i][1]));
  rowjit_options_destroy(options);
}

static void check_counter_names(void) {
  const char* const names[] = {"hits",     "general_calls", "disk_hits",
                               "compiles", "disk_seconds",  "compile_seconds"};
  rowjit_engine* engine = NULL;
  OK(rowjit_engine_create(NULL, &engine));
  for (size_t i = 0; i < sizeof names / sizeof names[0]; ++i) {
    double value = -1;
    OK(rowjit_engine_counter(engine, names[i], &value));
    EXPECT(value == 0);
  }
  rowjit_engine_destroy(engine);
}

static void check_engine(void) {
  const rowjit_log log_event = count_compiles;
  const rowjit_progress progress = note_if_done;
  int compiles_logged = 0;
  rowjit_options* options = NULL;
  rowjit_engine* engine = NULL;
  OK(rowjit_options_create(&options));
  OK(rowjit_options_set(options, "cache_dir", ""));
  OK(rowjit_options_set(options, "jit", "1"));
  OK(rowjit_options_set(options, "tuning", path_of("tuning.json")));
  OK(rowjit_options_set_log(options, log_event, &compiles_logged));
  OK(rowjit_engine_create(options, &engine));
  rowjit_options_destroy(options);

  rowjit_call* call = builtin_call("softmax");
  OK(rowjit_call_bind(call, "x", NULL, ROWJIT_F32, 2, square, NULL));
  OK(rowjit_call_bind(call, "y", NULL, ROWJIT_F32, 2, square, NULL));
  const rowjit_status status = rowjit_engine_prepare(engine, call, NULL, NULL, NULL, NULL, NULL);
  const int lacks_gpu = status == ROWJIT_ERROR_ENVIRONMENT;
  if (!lacks_gpu) {
    int is_done = 0;
    size_t bytes = SIZE_MAX;
    double compiles = 0;
    OK(status);
    OK(rowjit_engine_prepare(engine, call, "B=1..4,2", "dense", NULL, progress, &is_done));
    OK(rowjit_engine_prepare_workload(engine, path_of("small_workload.json"), NULL, NULL, NULL));
    OK(rowjit_engine_workspace_bytes(engine, call, NULL, &bytes));
    OK(rowjit_engine_counter(engine, "compiles", &compiles));
    EXPECT(is_done && bytes != SIZE_MAX && compiles > 0 && compiles == compiles_logged);
  }
  rowjit_call_destroy(call);
  rowjit_engine_destroy(engine);
}

/* These need device memory, so they are only compiled and linked. */
void serve(rowjit_engine* engine, const rowjit_call* call, rowjit_generator* generator,
           rowjit_random_state* on_device, struct CUstream_st* stream) {
  rowjit_random_state used;
  OK(rowjit_engine_run(engine, call, stream));
  OK(rowjit_engine_run_with_generator(engine, call, generator, &used, stream));
  OK(rowjit_engine_run_with_device_state(engine, call, on_device, on_device + 1, stream));
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  folder = argv[1];
  check_constants();
  check_failure();
  check_settings();
  check_halves_and_strides();
  check_programs();
  check_generators();
  check_option_names();
  check_counter_names();
  check_engine();
  return 0;
}
