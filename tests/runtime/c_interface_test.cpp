#include <future>

#include "ops/check.hpp"
#include "rowjit/rowjit.h"
#include "runtime/fixture.hpp"

namespace rowjit::test {
namespace {

void check_refused(rowjit_status status, std::initializer_list<std::string_view> parts) {
  CHECK(status == ROWJIT_ERROR_INPUT);
  check_contains(rowjit_last_error(), parts);
}

}  // namespace

TEST_CASE_METHOD(Gpu, "the C interface prepares, runs and counts") {
  rowjit_options* settings = nullptr;
  rowjit_engine* engine = nullptr;
  rowjit_op* op = nullptr;
  rowjit_call* call = nullptr;
  int compiles = 0;
  REQUIRE(rowjit_options_create(&settings) == ROWJIT_OK);
  CHECK(rowjit_options_set(settings, "cache_dir", options.cache_dir->c_str()) == ROWJIT_OK);
  CHECK(rowjit_options_set(settings, "dependent_launch", "0") == ROWJIT_OK);
  const rowjit_log log = [](void* user, rowjit_event event, const char*, const char*, double) {
    if (event == ROWJIT_EVENT_COMPILE) ++*static_cast<int*>(user);
  };
  CHECK(rowjit_options_set_log(settings, log, &compiles) == ROWJIT_OK);
  REQUIRE(rowjit_engine_create(settings, &engine) == ROWJIT_OK);
  rowjit_options_destroy(settings);
  REQUIRE(rowjit_op_builtin("softmax", &op) == ROWJIT_OK);
  REQUIRE(rowjit_call_create(op, &call) == ROWJIT_OK);
  rowjit_op_destroy(op);

  CHECK(rowjit_call_bind(call, "x", nullptr, ROWJIT_BF16, 0, nullptr, nullptr) == ROWJIT_OK);
  std::size_t total = 0;
  const rowjit_progress progress = [](void* user, size_t done, size_t /*total*/) {
    *static_cast<std::size_t*>(user) = done;
  };
  CHECK(rowjit_engine_prepare(engine, call, "B=1..9,64", "aligned", nullptr, progress, &total) ==
        ROWJIT_OK);
  CHECK((total == 3 && compiles == 3));

  const Softmax softmax(DType::bf16, {5, 64});
  const std::array<std::int64_t, 2> shape{5, 64};
  const Problem problem = check(softmax.call());
  CHECK(rowjit_call_bind(call, "x", problem.data[0], ROWJIT_BF16, 2, shape.data(), nullptr) ==
        ROWJIT_OK);
  check_refused(rowjit_engine_run(engine, call, nullptr), {"needs the output 'y'"});
  CHECK(rowjit_call_bind(call, "y", problem.data[1], ROWJIT_BF16, 2, shape.data(), nullptr) ==
        ROWJIT_OK);
  CHECK(rowjit_engine_run(engine, call, nullptr) == ROWJIT_OK);
  CHECK(softmax.fault().empty());
  double hits = 0;
  CHECK((rowjit_engine_counter(engine, "hits", &hits) == ROWJIT_OK && hits == 1));
  CHECK((rowjit_engine_workspace_bytes(engine, call, nullptr, &total) == ROWJIT_OK && total == 0));
  check_refused(rowjit_engine_counter(engine, "hit", &hits), {"'hit'", "hits"});
  check_refused(rowjit_engine_prepare_workload(engine, "none.json", nullptr, nullptr, nullptr),
                {"none.json"});
  rowjit_call_destroy(call);
  rowjit_engine_destroy(engine);
}

TEST_CASE("the C interface describes and interprets a program, and refuses what is wrong") {
  rowjit_op* op = nullptr;
  rowjit_call* call = nullptr;
  check_refused(rowjit_op_parse("input x\noutput y = z", "mine", &op), {"mine:2:12"});
  check_refused(rowjit_op_builtin(nullptr, &op), {"'name' is null"});
  check_refused(rowjit_op_load("none.rj", nullptr), {"'op' is null"});
  check_refused(rowjit_call_create(op, &call), {"'op' is null"});
  CHECK(std::async(std::launch::async, [] { return *rowjit_last_error(); }).get() == '\0');
  REQUIRE(rowjit_op_parse("input x\nparam a = 0\nparam n: i64 = 0\noutput y = sum(x) * a + n",
                          "mine", &op) == ROWJIT_OK);
  REQUIRE(rowjit_call_create(op, &call) == ROWJIT_OK);

  const std::array<double, 6> x{1, 2, 3, 4, 5, 6};
  std::array<std::int64_t, ROWJIT_MAX_RANK + 1> shape{2, 3};
  const std::array<std::int64_t, 2> strides{1, 2};
  check_refused(rowjit_call_bind(call, "x", x.data(), 99, 2, shape.data(), nullptr), {"99 is not"});
  check_refused(rowjit_call_bind(call, "x", x.data(), ROWJIT_F64, 9, shape.data(), nullptr),
                {"at most 8"});
  CHECK(rowjit_call_bind(call, "x", x.data(), ROWJIT_F64, 2, shape.data(), strides.data()) ==
        ROWJIT_OK);
  CHECK((rowjit_call_along(call, 0) | rowjit_call_set(call, "a", 0.5) |
         rowjit_call_set_integer(call, "n", 10)) == ROWJIT_OK);
  rowjit_dtype dtype = 0;
  std::size_t rank = 0;
  check_refused(rowjit_call_output(call, "x", &dtype, &rank, shape.data()), {"no output 'x'"});
  CHECK(rowjit_call_output(call, "y", &dtype, &rank, shape.data()) == ROWJIT_OK);
  CHECK((dtype == ROWJIT_F64 && rank == 1 && shape[0] == 3));
  std::array<double, 3> y{};
  CHECK(rowjit_call_bind(call, "y", y.data(), dtype, rank, shape.data(), nullptr) == ROWJIT_OK);
  CHECK(rowjit_interpret(call) == ROWJIT_OK);
  CHECK(y == std::array{11.5, 13.5, 15.5});

  rowjit_options* settings = nullptr;
  REQUIRE(rowjit_options_create(&settings) == ROWJIT_OK);
  check_refused(rowjit_options_set(settings, "cachedir", "x"), {"'cachedir'", "cache_dir"});
  check_refused(rowjit_options_set(settings, "jit", "maybe"), {"'maybe'", "background"});
  check_refused(rowjit_options_set(settings, "batch_invariant", "2"), {"1 or 0"});
  rowjit_options_destroy(settings);
  rowjit_call_destroy(call);
  rowjit_op_destroy(op);
  rowjit_engine_destroy(nullptr);
}

TEST_CASE_METHOD(Gpu, "the C interface draws, and differentiates") {
  rowjit_engine* engine = nullptr;
  rowjit_options* settings = nullptr;
  rowjit_generator* generator = nullptr;
  std::array<rowjit_op*, 2> ops{};
  std::array<rowjit_call*, 2> calls{};
  REQUIRE(rowjit_options_create(&settings) == ROWJIT_OK);
  CHECK(rowjit_options_set(settings, "cache_dir", "") == ROWJIT_OK);
  REQUIRE(rowjit_engine_create(settings, &engine) == ROWJIT_OK);
  REQUIRE(rowjit_generator_create({5, 1}, &generator) == ROWJIT_OK);
  REQUIRE(rowjit_op_builtin("dropout", ops.data()) == ROWJIT_OK);
  REQUIRE(rowjit_op_backward(ops[0], &ops[1]) == ROWJIT_OK);
  const DeviceBuffer memory(256);
  const std::int64_t size = 9;
  for (std::size_t i = 0; i < 2; ++i) {
    REQUIRE(rowjit_call_create(ops[i], &calls[i]) == ROWJIT_OK);
    rowjit_op_destroy(ops[i]);
    for (const char* name : i == 0 ? std::vector{"x", "y"} : std::vector{"x", "dy", "dx"})
      CHECK(rowjit_call_bind(calls[i], name, memory.data(), ROWJIT_F32, 1, &size, nullptr) ==
            ROWJIT_OK);
  }
  int reads = 1;
  CHECK((rowjit_call_reads(calls[1], "x", &reads) == ROWJIT_OK && reads == 0));
  check_refused(rowjit_call_set_choice(calls[0], "p", "mean"), {"p is 'mean'", "number"});

  rowjit_random_state state{};
  CHECK(rowjit_generator_skip(generator, 2) == ROWJIT_OK);
  CHECK(rowjit_engine_run_with_generator(engine, calls[0], generator, &state, nullptr) ==
        ROWJIT_OK);
  CHECK((state.seed == 5 && state.offset == 3));
  CHECK(rowjit_call_draw_from(calls[1], state) == ROWJIT_OK);
  CHECK(rowjit_engine_run(engine, calls[1], nullptr) == ROWJIT_OK);
  CHECK((rowjit_generator_state(generator, &state) == ROWJIT_OK && state.offset == 6));
  auto* on_device = reinterpret_cast<rowjit_random_state*>(memory.data() + 128);
  CHECK(rowjit_engine_run_with_device_state(engine, calls[0], on_device, nullptr, nullptr) ==
        ROWJIT_OK);
  check_refused(
      rowjit_engine_run_with_device_state(engine, calls[0], on_device, on_device, nullptr),
      {"overlaps"});
  check_cuda(driver().cuStreamSynchronize(nullptr), "wait");
  for (rowjit_call* call : calls) rowjit_call_destroy(call);
  rowjit_generator_destroy(generator);
  rowjit_engine_destroy(engine);
  rowjit_options_destroy(settings);
}

}  // namespace rowjit::test
