#include "litmus/files.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <set>

#include "base/system.hpp"
#include "litmus/parse/parse.hpp"

namespace farside::litmus {
namespace {

using FolderId = std::pair<dev_t, ino_t>;

std::optional<FolderId> folder_at(const std::string& path) {
  struct stat status = {};
  if (::stat(path.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) return std::nullopt;
  return FolderId{status.st_dev, status.st_ino};
}

/// A search of one folder and those below it.
class Walk {
 public:
  explicit Walk(std::vector<Input>& found) : found_(found) {}

  void enter(const std::string& folder, FolderId id) {
    if (std::ranges::find(ancestors_, id) != ancestors_.end()) {
      found_.push_back({folder, "this link loops back to a folder that holds it; remove the link"});
    } else if (ancestors_.size() == kMaxFolderDepth) {
      found_.push_back({folder, fmt::format("folders nest more than {} deep", kMaxFolderDepth)});
    } else if (visited_.insert(id).second) {
      ancestors_.push_back(id);
      for (const std::string& path : list(folder)) visit(path);
      ancestors_.pop_back();
    }
  }

 private:
  void visit(const std::string& path) {
    if (const std::optional<FolderId> id = folder_at(path)) {
      enter(path, *id);
    } else if (path.ends_with(".litmus")) {
      found_.push_back({path});
    }
  }

  std::vector<std::string> list(const std::string& folder) {
    std::vector<std::string> paths;
    try {
      for (const auto& entry : std::filesystem::directory_iterator(folder)) {
        paths.push_back(entry.path().string());
      }
    } catch (const std::filesystem::filesystem_error& error) {
      found_.push_back({folder, "cannot list the folder: " + error.code().message()});
    }
    std::ranges::sort(paths);
    return paths;
  }

  std::vector<Input>& found_;
  std::vector<FolderId> ancestors_;
  std::set<FolderId> visited_;
};

}  // namespace

std::vector<Input> find_inputs(std::span<const std::string> paths) {
  std::vector<Input> found;
  for (const std::string& path : paths) {
    const std::size_t before = found.size();
    if (const std::optional<FolderId> id = folder_at(path)) {
      Walk(found).enter(path, *id);
      if (found.size() == before) found.push_back({path, "the folder holds no *.litmus file"});
    } else {
      found.push_back({path});
    }
  }
  return found;
}

std::string read_input(const Input& input) {
  if (!input.problem.empty()) throw Error(input.problem);
  // Opening a FIFO would wait for a writer.
  const base::Descriptor file(::open(input.path.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  struct stat status = {};
  if (!file || ::fstat(file.get(), &status) != 0) base::throw_system_error("open the file");
  if (!S_ISREG(status.st_mode)) throw Error("this is not a regular file; save the test in one");

  std::string text;
  std::array<char, 4096> block;
  while (text.size() <= kMaxFileBytes) {
    const ssize_t count = ::read(file.get(), block.data(), block.size());
    if (count == 0) return text;
    if (count < 0) base::throw_system_error("read the file");
    text.append(block.data(), count);
  }
  throw Error(
      fmt::format("the file is larger than the limit of {}", base::format_bytes(kMaxFileBytes)));
}

}  // namespace farside::litmus
