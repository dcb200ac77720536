#include "cli/launch/program.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <sstream>

#include "base/system.hpp"
#include "cli/command.hpp"

namespace farside::cli {
namespace {

[[noreturn]] void refuse(const std::string& name, std::string_view why) {
  throw UsageError(fmt::format("cannot run '{}': {}", name, why));
}

bool is_executable(const std::string& path) {
  struct stat file = {};
  return stat(path.c_str(), &file) == 0 && S_ISREG(file.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::string search_path(const std::string& name) {
  std::istringstream folders(base::environment("PATH").value_or("/usr/bin:/bin"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = (folder.empty() ? "." : folder) + "/" + name;
    if (is_executable(path)) return path;
  }
  if (is_executable(name)) refuse(name, "no such program on PATH; write ./" + name);
  refuse(name, "no such program on PATH; check the name, or give its path");
}

}  // namespace

std::string find_program(const std::string& name) {
  if (name.find('/') == std::string::npos) return search_path(name);
  struct stat file = {};
  if (stat(name.c_str(), &file) != 0) {
    refuse(name, errno == EACCES ? "permission denied; check the folders on its path"
                                 : "no such program; check the path, or build it first");
  }
  if (S_ISDIR(file.st_mode)) refuse(name, "it is a folder; name a program");
  if (!is_executable(name)) refuse(name, "it is not executable; if it is a program, chmod +x it");
  return name;
}

void throw_exec_error(const std::string& path, int error) {
  if (error == ENOEXEC) {
    refuse(path, "it is not a program for this machine; rebuild it, or start a script with #!");
  }
  if (error == ENOENT) refuse(path, "its interpreter is missing; check its #! line");
  base::throw_system_error(fmt::format("start '{}'", path), error);
}

}  // namespace farside::cli
