#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

// Catch2 2 returns the number of failures, which could be the status that means "skipped".
int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const int status = Catch::Session().run(argc, argv);
  return status == 77 ? 1 : status;
}
