#include "runtime/settings.hpp"

#include "support/environment.hpp"
#include "support/error.hpp"
#include "support/log.hpp"
#include "support/text.hpp"

namespace rowjit {
namespace {

constexpr std::uint64_t kDefaultCacheBytes = std::uint64_t{256} << 20;

std::uint64_t cache_limit(const EngineOptions& options, const Environment& environment) {
  if (options.cache_max_bytes) return *options.cache_max_bytes;
  if (environment.cache_max_bytes.empty()) return kDefaultCacheBytes;
  return parse_byte_count("ROWJIT_CACHE_MAX_BYTES", environment.cache_max_bytes);
}

}  // namespace

EngineSettings::EngineSettings(const EngineOptions& options)
    : batch_invariant(options.batch_invariant),
      dependent_launch(options.dependent_launch),
      log(options.log) {
  const Environment environment = read_environment();
  const std::filesystem::path cache_dir = options.cache_dir.value_or(environment.cache_dir);
  // A server may change its working directory later.
  std::error_code ignored;
  if (!cache_dir.empty())
    cache.emplace(std::filesystem::absolute(cache_dir, ignored), cache_limit(options, environment));
  lacks_home = !options.cache_dir && cache_dir.empty();
  dump_dir = options.dump_dir.value_or(environment.dump_dir);
  if (options.jit) {
    jit = *options.jit;
  } else if (!environment.jit.empty()) {
    jit = parse_jit("ROWJIT_JIT", environment.jit);
  }
  if (batch_invariant && jit == Jit::background) {
    fail_input(
        "batch invariance rules out compiling in the background, as the general kernel gives other "
        "bits; use prepare instead");
  }
  if (log) return;
  log = [logs_all = environment.log](const LogEvent& event) {
    if (event.kind == LogEvent::Kind::warning) return log_warning(event.message);
    if (logs_all) log_line(event.message);
  };
}

Planning EngineSettings::planning_for(Target target) const {
  target.dependent_launch = target.dependent_launch && dependent_launch;
  Planning planning(target);
  planning.batch_invariant = batch_invariant;
  return planning;
}

const DiskCache& EngineSettings::required_cache() const {
  if (!cache) fail_environment("there is no cache, as HOME is not set; set ROWJIT_CACHE_DIR");
  return *cache;
}

Jit parse_jit(std::string_view source, std::string_view text) {
  const std::string word = lower_case(trim(text));
  if (word == "1" || word == "on" || word == "true") return Jit::on;
  if (word == "0" || word == "off" || word == "false") return Jit::off;
  if (word == "background") return Jit::background;
  fail_input("{} is {}, but must be 1, 0 or background", source, quote(text));
}

std::uint64_t parse_byte_count(std::string_view source, std::string_view text) {
  if (const auto bytes = parse_number<std::uint64_t>(trim(text))) return *bytes;
  fail_input("{} is {}, but must be a whole number of bytes", source, quote(text));
}

}  // namespace rowjit
