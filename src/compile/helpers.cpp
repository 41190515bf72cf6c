#include "compile/helpers.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "compile/nvrtc_file.hpp"
#include "support/error.hpp"
#include "support/text.hpp"

// A request is a name, an architecture, a source and the terms. An answer is a cubin and PTX, of
// which one is empty. Each text follows its length.

namespace rowjit {
namespace {

constexpr std::chrono::seconds kLongestIdle{3};
constexpr std::uint64_t kLongestText = std::uint64_t{1} << 30;

// A helper whose parent has died may never see the end of its input, if that had forked.
constexpr int kHelperPatienceMilliseconds = 60'000;

// A helper of another version may make other bytes of a source than the cache's key stands for.
std::string terms_of(const CompileRequest& request) {
  return fmt::format("1 {} {} {}", ROWJIT_VERSION, nvrtc_file().build,
                     join(request.options(), " "));
}

template <class Byte>
bool transfer_all(int socket, Byte* data, std::size_t size) {
  while (size > 0) {
    ssize_t count = 0;
    if constexpr (std::is_const_v<Byte>) {
      count = ::send(socket, data, size, MSG_NOSIGNAL);
    } else {
      count = ::recv(socket, data, size, 0);
    }
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return false;
    data += count;
    size -= count;
  }
  return true;
}

bool send_texts(int socket, std::initializer_list<std::string_view> texts) {
  std::string all;
  for (const std::string_view text : texts) {
    const std::uint64_t size = text.size();
    all.append(reinterpret_cast<const char*>(&size), sizeof size).append(text);
  }
  return transfer_all(socket, all.c_str(), all.size());
}

bool receive_texts(int socket, std::initializer_list<std::string*> texts) {
  for (std::string* text : texts) {
    std::uint64_t size = 0;
    if (!transfer_all(socket, reinterpret_cast<char*>(&size), sizeof size) || size > kLongestText)
      return false;
    text->resize(size);
    if (!transfer_all(socket, text->data(), size)) return false;
  }
  return true;
}

}  // namespace

void serve_compiles() {
  // It must not keep the server's own sockets open.
  std::vector<int> inherited;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", ignored))
    inherited.push_back(parse_number<int>(entry.path().filename().string()).value_or(0));
  for (const int descriptor : inherited) {
    if (descriptor > STDERR_FILENO) ::close(descriptor);
  }

  CompileRequest request;
  std::string arch;
  std::string terms;
  pollfd input{STDIN_FILENO, POLLIN, 0};
  while (::poll(&input, 1, kHelperPatienceMilliseconds) > 0 &&
         receive_texts(input.fd, {&request.name, &arch, &request.source, &terms})) {
    request.arch = parse_number<int>(arch).value_or(0);
    if (terms != terms_of(request)) return;
    const Compiled compiled = compile(request);
    if (!send_texts(input.fd, {compiled.cubin, compiled.cubin.empty() ? compiled.ptx : ""})) return;
  }
}

CompileHelpers::Helper::Helper(const std::filesystem::path& command,
                               std::chrono::seconds patience) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
  socket_ = Descriptor(ends[0]);
  const Descriptor theirs(ends[1]);
  const timeval limit{patience.count(), 0};
  for (const int direction : {SO_RCVTIMEO, SO_SNDTIMEO})
    ::setsockopt(socket_.get(), SOL_SOCKET, direction, &limit, sizeof limit);

  std::string nvrtc = "ROWJIT_NVRTC=" + nvrtc_file().path.string();
  std::vector<char*> environment{nvrtc.data()};
  for (char** variable = environ; *variable != nullptr; ++variable)
    environment.push_back(*variable);
  environment.push_back(nullptr);
  const std::array arguments{const_cast<char*>(command.c_str()), const_cast<char*>(kHelperCommand),
                             static_cast<char*>(nullptr)};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), STDIN_FILENO);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&files, stream, "/dev/null", O_WRONLY, 0);
  if (posix_spawn(&process_, command.c_str(), &files, nullptr, arguments.data(),
                  environment.data()) != 0)
    process_ = 0;
  posix_spawn_file_actions_destroy(&files);
}

CompileHelpers::Helper::~Helper() {
  if (process_ == 0) return;
  // If the process ignores SIGCHLD, a helper that has ended is gone, and its number may be
  // another's.
  if (::waitpid(process_, nullptr, WNOHANG) != 0) return;
  ::kill(process_, SIGKILL);
  while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

std::optional<Compiled> CompileHelpers::Helper::compile(const CompileRequest& request) {
  Compiled compiled;
  if (!send_texts(socket_.get(), {request.name, std::to_string(request.arch),
                                  request.whole_source(), terms_of(request)}) ||
      !receive_texts(socket_.get(), {&compiled.cubin, &compiled.ptx}) || compiled.image().empty())
    return std::nullopt;
  return compiled;
}

CompileHelpers::CompileHelpers(std::filesystem::path command, std::chrono::seconds patience)
    : command_(std::move(command)), patience_(patience), are_usable_(!command_.empty()) {}

CompileHelpers::~CompileHelpers() {
  {
    const std::lock_guard lock(mutex_);
    is_closing_ = true;
  }
  closing_.notify_all();
  watcher_ = {};
}

std::optional<Compiled> CompileHelpers::compile(const CompileRequest& request) {
  if (!are_usable_) return std::nullopt;
  std::list<Helper> own;
  std::unique_lock lock(mutex_);
  if (!idle_.empty()) own.splice(own.begin(), idle_, idle_.begin());
  lock.unlock();
  const bool is_new = own.empty();
  if (is_new) own.emplace_back(command_, patience_);
  std::optional<Compiled> compiled = own.front().compile(request);
  if (!compiled) {
    if (is_new) are_usable_ = false;
    return std::nullopt;
  }
  lock.lock();
  own.front().last_use = Clock::now();
  idle_.splice(idle_.begin(), own);
  if (!is_watched_) watcher_ = std::async(std::launch::async, [this] { end_idle_helpers(); });
  is_watched_ = true;
  return compiled;
}

void CompileHelpers::end_idle_helpers() {
  std::unique_lock lock(mutex_);
  while (!is_closing_ && !idle_.empty()) {
    const Clock::time_point end = idle_.back().last_use + kLongestIdle;
    if (Clock::now() < end) {
      closing_.wait_until(lock, end);
    } else {
      idle_.pop_back();
    }
  }
  is_watched_ = false;
}

}  // namespace rowjit
