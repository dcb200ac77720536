#include "farside/chain/shared_memory.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

#include "chain/serve/handout.hpp"

namespace farside::chain {
namespace {

/// Each role is a lock on one byte of the file, which the kernel drops when its holder dies.
enum class Role : std::uint8_t { kOwner, kWriter };

struct flock lock_of(Role role) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(role);
  lock.l_len = 1;
  return lock;
}

/// A lock belongs to one opening of a file, and all processes share the opening that they map.
std::optional<File> try_take(Role role, const File& file) {
  const std::string path = fmt::format("/proc/self/fd/{}", file.number());
  File opening(::open(path.c_str(), O_RDWR | O_CLOEXEC), "open " + path);
  struct flock lock = lock_of(role);
  const int locked = ::fcntl(opening.number(), F_OFD_SETLK, &lock);
  if (locked < 0 && errno == EAGAIN) return std::nullopt;
  succeeded(locked, "take a lock");
  return opening;
}

void check_memory_name(std::string_view name) {
  const auto is_allowed = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '.' ||
           c == '_' || c == '-';
  };
  const bool fits = !name.empty() && name.size() <= SharedMemory::kMaxNameBytes;
  if (fits && std::ranges::all_of(name, is_allowed)) return;
  throw UsageError(
      fmt::format("{:?} cannot name shared memory; use 1 to {} letters, digits, '.', '_' and '-'",
                  name.substr(0, 2 * SharedMemory::kMaxNameBytes), SharedMemory::kMaxNameBytes));
}

File new_file(const std::string& name, std::size_t size) {
  File file(::memfd_create(name.c_str(), MFD_CLOEXEC | MFD_ALLOW_SEALING), "create a file");
  succeeded(::fchmod(file.number(), S_IRUSR | S_IWUSR), "make a file private");
  succeeded(::ftruncate(file.number(), static_cast<off_t>(size)), "size a file");
  // Or an attacher could take pages from under the owner.
  succeeded(::fcntl(file.number(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL),
            "seal a file");
  return file;
}

std::span<std::byte> map_whole(const File& file) {
  struct stat status {};
  succeeded(::fstat(file.number(), &status), "measure a file");
  const auto size = static_cast<std::size_t>(status.st_size);
  void* start = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, file.number(), 0);
  succeeded(start == MAP_FAILED ? -1 : 0, fmt::format("map {} bytes", size));
  return {static_cast<std::byte*>(start), size};
}

}  // namespace

struct SharedMemory::State {
  State(std::string_view known_as, File opened, bool is_owner)
      : name(known_as),
        file(std::move(opened)),
        ownership(is_owner ? try_take(Role::kOwner, file) : std::nullopt),
        handout(is_owner ? std::make_unique<Handout>(name, file) : nullptr),
        bytes(map_whole(file)) {}
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() { ::munmap(bytes.data(), bytes.size()); }

  std::string name;
  File file;
  std::optional<File> ownership;
  std::unique_ptr<Handout> handout;
  std::span<std::byte> bytes;
};

SharedMemory::Claim::~Claim() {
  if (lock_ >= 0) ::close(lock_);
}

SharedMemory SharedMemory::create(std::string_view name, std::size_t size) {
  check_memory_name(name);
  if (size == 0 || size > kMaxBytes) {
    throw UsageError(fmt::format("the shared memory \"{}\" cannot have {} bytes; choose 1 to {}",
                                 name, size, kMaxBytes));
  }
  return SharedMemory(std::make_shared<State>(name, new_file(std::string(name), size), true));
}

SharedMemory SharedMemory::attach(std::string_view name) {
  check_memory_name(name);
  return SharedMemory(std::make_shared<State>(name, Handout::fetch(name), false));
}

const std::string& SharedMemory::name() const { return state_->name; }

std::span<std::byte> SharedMemory::bytes() const { return state_->bytes; }

bool SharedMemory::has_owner() const {
  struct flock lock = lock_of(Role::kOwner);
  succeeded(::fcntl(state_->file.number(), F_OFD_GETLK, &lock), "test a lock");
  return lock.l_type != F_UNLCK;
}

std::optional<SharedMemory::Claim> SharedMemory::try_claim() const {
  std::optional<File> lock = try_take(Role::kWriter, state_->file);
  if (!lock) return std::nullopt;
  return Claim(lock->release());
}

SharedMemory::Claim SharedMemory::claim() const {
  if (std::optional<Claim> claim = try_claim()) return std::move(*claim);
  throw ResourceError(
      fmt::format("the shared memory \"{}\" has a writer already; end that one first", name()));
}

}  // namespace farside::chain
