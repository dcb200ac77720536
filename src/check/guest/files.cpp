// The guest's files. It reads the real ones, and what it writes stays in its own memory, where it
// can read it back. So a check changes no file.

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <map>
#include <memory>
#include <mutex>

#include "check/guest/guest.hpp"

namespace farside::checker::guest {
namespace {

constexpr int kFirstDescriptor = 3;
constexpr std::size_t kMostDescriptors = 256;

long ask_kernel(long number, auto... arguments) {
  const std::array<Word, 7> words = {to_word(number), to_word(arguments)...};
  return static_cast<long>(call(Service::kAskKernel, words.data()));
}

struct File {
  enum class Kind : std::uint8_t { kReal, kCopy, kFolder, kNull, kRandom, kInput };

  Kind kind = Kind::kReal;
  std::string path = {};   ///< Of the real file.
  std::string bytes = {};  ///< Of a copy.
  struct stat status = {};
  bool is_mapped = false;

  [[nodiscard]] Word size() const { return kind == Kind::kCopy ? bytes.size() : status.st_size; }

  long read(Word offset, char* to, Word count) const {
    if (kind == Kind::kFolder) return -EISDIR;
    if (kind == Kind::kNull) return 0;
    if (kind == Kind::kCopy) return offset >= size() ? 0 : long(bytes.copy(to, count, offset));
    if (kind == Kind::kRandom) {
      return call(Service::kMarkInput, to, count, x86::Input::kRandom), static_cast<long>(count);
    }
    return static_cast<long>(
        call(Service::kReadFile, kind == Kind::kInput ? nullptr : path.c_str(), offset, to, count));
  }

  /// Sets the size. A real file first becomes a copy in the guest's memory.
  void resize(Word wanted) {
    if (is_mapped) cannot_model("a write to a file that is mapped");
    if (kind == Kind::kReal) {
      bytes.resize(std::min(wanted, size()));
      read(0, bytes.data(), bytes.size());
      kind = Kind::kCopy;
    }
    if (kind == Kind::kCopy) bytes.resize(wanted);
  }

  void write(Word offset, std::string_view text) {
    resize(std::max(size(), offset + text.size()));
    if (kind == Kind::kCopy) text.copy(&bytes[offset], text.size());
  }
};

struct OpenFile {
  std::shared_ptr<File> file;
  Word offset = 0;
  int flags = 0;

  /// Performs a read, write, pread or pwrite system call.
  long transfer(std::span<const Word, 7> call) {
    const bool writes = call[0] == SYS_write || call[0] == SYS_pwrite64;
    const bool moves = call[0] == SYS_read || call[0] == SYS_write;
    if ((flags & O_ACCMODE) == (writes ? O_RDONLY : O_WRONLY)) return -EBADF;
    Word at = moves ? offset : call[4];
    if (writes && (flags & O_APPEND) != 0) at = file->size();
    auto* bytes = reinterpret_cast<char*>(call[2]);
    if (writes) file->write(at, {bytes, call[3]});
    const long count = writes ? static_cast<long>(call[3]) : file->read(at, bytes, call[3]);
    if (moves && count > 0) offset = at + count;
    return count;
  }
};

class FileSystem {
 public:
  FileSystem() { open_[0].file = std::make_shared<File>(File::Kind::kInput); }

  std::optional<long> perform(std::span<const Word, 7> call) {
    const std::scoped_lock lock(mutex_);
    switch (call[0]) {
      // clang-format off
      case SYS_openat: return open(path_at(call[1], call[2]), static_cast<int>(call[3]), call[4]);
      case SYS_access: return access(path_at(AT_FDCWD, call[1]), call[2]);
      case SYS_faccessat: case SYS_faccessat2: return access(path_at(call[1], call[2]), call[3]);
      case SYS_unlink: case SYS_rmdir: return remove(path_at(AT_FDCWD, call[1]), call[0] == SYS_rmdir);
      case SYS_unlinkat: return remove(path_at(call[1], call[2]), (call[3] & AT_REMOVEDIR) != 0);
      case SYS_rename: return rename(path_at(AT_FDCWD, call[1]), path_at(AT_FDCWD, call[2]));
      case SYS_mkdir: return make_folder(path_at(AT_FDCWD, call[1]), call[2]);
      // clang-format on
      case SYS_newfstatat:
        if (*reinterpret_cast<const char*>(call[2]) == '\0') return on_descriptor(call);
        return describe(find(path_at(call[1], call[2])).get(), call[3]);
      default:
        return on_descriptor(call);
    }
  }

 private:
  long on_descriptor(std::span<const Word, 7> call) {
    const auto number = static_cast<std::uint32_t>(call[1]);
    if (number >= open_.size() || !open_[number].file) {
      if (number >= used_ && number < INT_MAX)
        cannot_model("a file that was opened before the check");
      return -EBADF;
    }
    auto& [file, offset, flags] = open_[number];
    switch (call[0]) {
      case SYS_read:
      case SYS_pread64:
      case SYS_write:
      case SYS_pwrite64:
        return open_[number].transfer(call);
      case SYS_mmap:
        return file->is_mapped = true, 0;
      case SYS_lseek: {
        if (file->kind == File::Kind::kInput) return -ESPIPE;
        const Word from = call[3] == SEEK_SET ? 0 : call[3] == SEEK_CUR ? offset : file->size();
        const auto to = static_cast<long>(from + call[2]);
        return to < 0 ? -EINVAL : static_cast<long>(offset = to);
      }
      case SYS_ftruncate:
        return (flags & O_ACCMODE) == O_RDONLY ? -EINVAL : (file->resize(call[2]), 0);
      case SYS_newfstatat:
        return describe(file.get(), call[3]);
      case SYS_fcntl:
        if (call[2] > F_SETFL || call[2] == F_DUPFD) cannot_model("this use of fcntl");
        return call[2] == F_GETFL ? flags : 0;
      case SYS_close:
        return file.reset(), 0;
      default:
        return 0;
    }
  }

  static std::string path_at(Word folder, Word pointer) {
    const std::filesystem::path path = reinterpret_cast<const char*>(pointer);
    if (path.empty()) return {};
    if (path.is_relative() && static_cast<int>(folder) != AT_FDCWD) {
      cannot_model("a path that is relative to an open folder");
    }
    const std::filesystem::path whole = std::filesystem::absolute(path).lexically_normal();
    return whole.has_filename() ? whole : whole.parent_path();
  }

  std::shared_ptr<File>& find(const std::string& path) {
    const auto [entry, is_new] = files_.try_emplace(path);
    File file = {.path = path};
    if (!is_new) return entry->second;
    note(NoteKind::kFileSought, 0, path);
    if (ask_kernel(SYS_newfstatat, AT_FDCWD, path.c_str(), &file.status, 0) != 0)
      return entry->second;
    if (S_ISDIR(file.status.st_mode)) {
      file.kind = File::Kind::kFolder;
    } else if (path == "/dev/null") {
      file.kind = File::Kind::kNull;
    } else if (path == "/dev/urandom" || path == "/dev/random" ||
               path.starts_with("/proc/sys/kernel/random/")) {
      file.kind = File::Kind::kRandom;
    } else if (!S_ISREG(file.status.st_mode) || path.starts_with("/proc/self") ||
               path.starts_with("/dev/")) {
      cannot_model(path + ", which is no ordinary file");
    }
    return entry->second = std::make_shared<File>(std::move(file));
  }

  /// Returns 0 if the path's folder lets it be made or removed.
  long change_entry(const std::filesystem::path& path) {
    if (path.filename().native().size() > NAME_MAX) return -ENAMETOOLONG;
    if (const long error = access(path.parent_path(), W_OK)) return error;
    if (find(path.parent_path())->kind != File::Kind::kFolder) return -ENOTDIR;
    return note(NoteKind::kFileWritten, 0, path.native()), 0;
  }

  long create(const std::string& path, File::Kind kind, Word mode) {
    constexpr mode_t kUsualMask = 022;
    if (const long error = change_entry(path)) return error;
    File& file = *(files_[path] = std::make_shared<File>(kind));
    file.status.st_mode = mode & ~kUsualMask;
    file.status.st_ino = ++made_;
    file.status.st_nlink = 1;
    return 0;
  }

  long open(const std::string& path, int flags, Word mode) {
    const std::shared_ptr<File>& file = find(path);
    const bool creates = (flags & O_CREAT) != 0;
    const bool reads = (flags & O_ACCMODE) != O_WRONLY;
    const bool writes = (flags & O_ACCMODE) != O_RDONLY;
    if (file && creates && (flags & O_EXCL) != 0) return -EEXIST;
    const long error = !file && creates
                           ? create(path, File::Kind::kCopy, S_IFREG | (mode & ALLPERMS))
                           : access(path, (reads ? R_OK : 0) | (writes ? W_OK : 0));
    if (error != 0) return error;
    if (reads) note(NoteKind::kFileRead, 0, path);
    if (writes) {
      if (file->kind == File::Kind::kFolder) return -EISDIR;
      if (file->kind != File::Kind::kNull) note(NoteKind::kFileWritten, 0, path);
      if ((flags & O_TRUNC) != 0) file->resize(0);
    }
    std::size_t number = kFirstDescriptor;
    while (number < open_.size() && open_[number].file) ++number;
    if (number == open_.size()) cannot_model("over 256 open files");
    open_[number] = {file, 0, flags};
    used_ = std::max(used_, number + 1);
    return static_cast<long>(number);
  }

  long access(const std::string& path, Word mode) {
    const std::shared_ptr<File>& file = find(path);
    if (!file) return -ENOENT;
    if (!file->path.empty()) return ask_kernel(SYS_access, file->path.c_str(), mode);
    return (mode & X_OK) != 0 && file->kind != File::Kind::kFolder ? -EACCES : 0;
  }

  long remove(const std::string& path, bool wants_folder) {
    std::shared_ptr<File>& file = find(path);
    if (!file) return -ENOENT;
    if ((file->kind == File::Kind::kFolder) != wants_folder)
      return wants_folder ? -ENOTDIR : -EISDIR;
    if (wants_folder && !file->path.empty()) cannot_model("the removal of a real folder");
    const auto is_inside = [&](const auto& it) {
      return it.second && it.first.starts_with(path + '/');
    };
    if (std::ranges::any_of(files_, is_inside)) return -ENOTEMPTY;
    if (const long error = change_entry(path)) return error;
    return file.reset(), 0;
  }

  long rename(const std::string& from, const std::string& to) {
    std::shared_ptr<File>& file = find(from);
    std::shared_ptr<File>& replaced = find(to);
    if (!file) return -ENOENT;
    if (file->kind == File::Kind::kFolder) cannot_model("the renaming of a folder");
    if (replaced && replaced->kind == File::Kind::kFolder) return -EISDIR;
    for (const std::string& path : {from, to}) {
      if (const long error = change_entry(path)) return error;
    }
    return replaced = std::exchange(file, nullptr), 0;
  }

  long make_folder(const std::string& path, Word mode) {
    return find(path) ? -EEXIST : create(path, File::Kind::kFolder, S_IFDIR | (mode & ALLPERMS));
  }

  static long describe(const File* file, Word pointer) {
    if (file == nullptr) return -ENOENT;
    struct stat& status = *reinterpret_cast<struct stat*>(pointer) = file->status;
    status.st_size = static_cast<off_t>(file->size());
    if (file->kind == File::Kind::kInput) status.st_mode = S_IFIFO;
    if (file->kind == File::Kind::kCopy || file->path.empty())
      call(Service::kMarkInput, &status.st_atim, 3 * sizeof(timespec), x86::Input::kTime);
    return 0;
  }

  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<File>> files_;  ///< Null for a path with no file.
  std::array<OpenFile, kMostDescriptors> open_;
  std::size_t used_ = kFirstDescriptor;
  Word made_ = 0;  ///< How many files and folders the guest has made.
};

/// Standard output and standard error are a pipe that takes everything.
std::optional<long> on_output(std::span<const Word, 7> call) {
  switch (call[0]) {
    case SYS_write:
      note(NoteKind::kOutput, call[1], {reinterpret_cast<const char*>(call[2]), call[3]});
      return static_cast<long>(call[3]);
    case SYS_newfstatat:
    case SYS_lseek:
      return -ESPIPE;
    default:
      return 0;
  }
}

}  // namespace

std::optional<long> file_call(std::span<const Word, 7> call) {
  switch (call[0]) {
    case SYS_ioctl:
      return -ENOTTY;
    case SYS_writev: {
      long total = 0;
      for (const iovec& part : std::span(reinterpret_cast<const iovec*>(call[2]), call[3])) {
        const std::array<Word, 7> one = {SYS_write, call[1], to_word(part.iov_base), part.iov_len};
        const long count = file_call(one).value_or(0);
        if (count < 0) return count;
        total += count;
      }
      return total;
    }
    // clang-format off
    case SYS_read: case SYS_pread64: case SYS_write: case SYS_pwrite64: case SYS_lseek:
    case SYS_ftruncate: case SYS_fsync: case SYS_fdatasync: case SYS_fcntl: case SYS_close:
    case SYS_newfstatat: case SYS_mmap:
      if (call[1] == STDOUT_FILENO || call[1] == STDERR_FILENO) return on_output(call);
      break;
    case SYS_openat: case SYS_access: case SYS_faccessat: case SYS_faccessat2: case SYS_unlink:
    case SYS_rmdir: case SYS_unlinkat: case SYS_rename: case SYS_mkdir:
      break;
    // clang-format on
    default:
      return std::nullopt;
  }
  static auto* const files = new FileSystem;  // streams are closed after statics are destroyed
  return files->perform(call);
}

}  // namespace farside::checker::guest
