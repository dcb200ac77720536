#include "report/picture_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <thread>

#include "base/system.hpp"
#include "farside/error.hpp"

namespace farside::report {
namespace {

using base::Descriptor;

void write_all(const Descriptor& file, std::string_view text, const std::string& action) {
  while (!text.empty()) {
    const ssize_t written = ::write(file.get(), text.data(), text.size());
    if (written < 0 && errno != EINTR) base::throw_system_error(action);
    if (written > 0) text.remove_prefix(written);
  }
}

/// An anonymous file. Unlike a pipe, it never blocks a writer and never raises SIGPIPE.
Descriptor memory_file(std::string_view text = {}) {
  Descriptor file(::memfd_create("farside-picture", MFD_CLOEXEC));
  if (!file) base::throw_system_error("make a buffer for Graphviz");
  write_all(file, text, "fill a buffer for Graphviz");
  ::lseek(file.get(), 0, SEEK_SET);
  return file;
}

std::string contents(const Descriptor& file) {
  std::string text(::lseek(file.get(), 0, SEEK_END), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) != std::ssize(text)) {
    base::throw_system_error("read what Graphviz wrote");
  }
  return text;
}

pid_t start_graphviz(const std::array<Descriptor, 3>& streams) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  for (int fd = 0; fd < 3; ++fd)
    ::posix_spawn_file_actions_adddup2(&actions, streams[fd].get(), fd);
  std::string program = "dot";
  std::string format = "-Tsvg";
  const std::array<char*, 3> arguments = {program.data(), format.data(), nullptr};
  pid_t pid = 0;
  const int error =
      ::posix_spawnp(&pid, program.c_str(), &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (error == ENOENT) {
    throw ResourceError(
        "an .svg picture needs Graphviz's `dot`, which is not on the PATH; install the package "
        "graphviz, or ask for a .dot file");
  }
  if (error != 0) base::throw_system_error("start Graphviz's `dot`", error);
  return pid;
}

std::string render(std::string_view dot, std::chrono::milliseconds limit) {
  const std::array streams = {memory_file(dot), memory_file(), memory_file()};
  const auto deadline = std::chrono::steady_clock::now() + limit;
  const pid_t pid = start_graphviz(streams);
  int status = 0;
  while (::waitpid(pid, &status, WNOHANG) == 0) {
    if (std::chrono::steady_clock::now() > deadline) {
      ::kill(pid, SIGKILL);
      ::waitpid(pid, nullptr, 0);
      throw ResourceError(
          fmt::format("Graphviz took more than {} ms; ask for a .dot file instead", limit.count()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  std::string svg = contents(streams[1]);
  if (status != 0 || svg.empty()) {
    const std::string complaint = contents(streams[2]);
    throw ResourceError(
        "Graphviz's `dot` failed: " +
        (complaint.empty() ? "it gave no reason" : complaint.substr(0, complaint.find('\n'))));
  }
  return svg;
}

void replace_file(const std::filesystem::path& file, std::string_view text) {
  const std::string action = "write " + file.string();
  const std::string temporary = fmt::format("{}.{}.tmp", file.string(), ::getpid());
  const Descriptor out(::open(temporary.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!out) base::throw_system_error(action);
  try {
    write_all(out, text, action);
    if (::rename(temporary.c_str(), file.c_str()) != 0) base::throw_system_error(action);
  } catch (...) {
    ::unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

void check_picture_name(const std::filesystem::path& file) {
  if (file.extension() == ".svg" || file.extension() == ".dot") return;
  throw UsageError(
      fmt::format("a picture's name ends in .svg or .dot; '{}' does not", file.string()));
}

void save_picture(const std::filesystem::path& file, std::string_view dot,
                  std::chrono::milliseconds limit) {
  check_picture_name(file);
  replace_file(file, file.extension() == ".svg" ? render(dot, limit) : std::string(dot));
}

}  // namespace farside::report
