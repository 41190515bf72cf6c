#include "runtime/cubin_store.hpp"

#include "support/environment.hpp"
#include "support/error.hpp"
#include "support/files.hpp"
#include "support/log.hpp"
#include "support/stopwatch.hpp"

namespace rowjit {

CubinStore::CubinStore(const EngineOptions& options) {
  const Environment environment = read_environment();
  const std::filesystem::path cache_dir = options.cache_dir.value_or(environment.cache_dir);
  if (!cache_dir.empty()) cache_.emplace(cache_dir);
  lacks_cache_dir_ = !options.cache_dir && cache_dir.empty();
  dump_dir_ = options.dump_dir.value_or(environment.dump_dir);
  logs_ = environment.log;
}

std::string CubinStore::get(const CompileRequest& request) {
  dump(request);
  const Digest key = cache_key(request, compiler_version());
  if (std::optional<std::string> cubin = cache_ ? cache_->find(key) : std::nullopt) {
    ++disk_hits_;
    if (logs_) log_line(fmt::format("found {} in the disk cache", request.name));
    return *cubin;
  }
  const Stopwatch stopwatch;
  std::string cubin = compile(request).cubin;
  ++compiles_;
  if (logs_)
    log_line(fmt::format("compiled {} in {:.0f} ms", request.name, stopwatch.seconds() * 1e3));
  save(key, cubin);
  return cubin;
}

void CubinStore::dump(const CompileRequest& request) {
  if (dump_dir_.empty()) return;
  try {
    make_directories(dump_dir_);
    write_file(dump_dir_ / (request.name + ".cu"), request.source);
  } catch (const Error& error) {
    if (!has_warned_of_dump_.test_and_set()) {
      log_warning(fmt::format("kernels are not being dumped: {}", error.what()));
    }
  }
}

void CubinStore::save(const Digest& key, const std::string& cubin) {
  try {
    if (lacks_cache_dir_) fail_environment("HOME is not set");
    if (cache_) cache_->store(key, cubin);
  } catch (const Error& error) {
    if (!has_warned_of_cache_.test_and_set()) {
      log_warning(
          fmt::format("kernels are not being cached on disk: {}; set ROWJIT_CACHE_DIR to "
                      "a writable directory",
                      error.what()));
    }
  }
}

}  // namespace rowjit
