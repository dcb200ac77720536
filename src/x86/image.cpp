#include "x86/image.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstring>
#include <fstream>
#include <tuple>

namespace farside::x86 {

Image::Image(pid_t process)
    : process_(process),
      memory_(open(fmt::format("/proc/{}/mem", process).c_str(), O_RDWR | O_CLOEXEC)) {
  if (!memory_) base::throw_system_error(fmt::format("read the memory of process {}", process));
  std::ifstream maps(fmt::format("/proc/{}/maps", process));
  for (std::string line; std::getline(maps, line);) {
    Mapping mapping = {};
    std::array<char, 5> rights = {};
    int name = 0;
    std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %*s %n", &mapping.start,
                &mapping.end, rights.data(), &mapping.offset, &name);
    if (rights[0] != 'r') continue;
    mapping.is_writable = rights[1] == 'w';
    mapping.is_executable = rights[2] == 'x';
    mapping.name = line.substr(name);
    if (mapping.name == "[stack]") {
      const Word lowest = std::max(mapping.end - kStackBytes, mappings_.back().end);
      mapping.start = std::min(mapping.start, lowest);
    }
    mappings_.push_back(std::move(mapping));
  }
}

bool Image::is_alive() const {
  std::byte first = {};
  return !mappings_.empty() && pread(memory_.get(), &first, 1, off_t(mappings_.front().start)) == 1;
}

const Image::Mapping* Image::find(Word address) const {
  const auto found = std::ranges::upper_bound(mappings_, address, {}, &Mapping::end);
  return found != mappings_.end() && found->start <= address ? &*found : nullptr;
}

void Image::read(Word address, std::span<std::byte> bytes) const {
  const ssize_t count = pread(memory_.get(), bytes.data(), bytes.size(), off_t(address));
  std::ranges::fill(bytes.subspan(std::max<ssize_t>(count, 0)), std::byte{0});
}

void Image::read_code(Word address, std::span<std::byte> bytes) const {
  constexpr int kBreakpoint = 0xcc;
  read(address, bytes);
  const Mapping* mapping = find(address);
  if (mapping == nullptr || std::memchr(bytes.data(), kBreakpoint, bytes.size()) == nullptr) return;
  const base::Descriptor file(open(mapping->name.c_str(), O_RDONLY | O_CLOEXEC));
  std::ignore = pread(file.get(), bytes.data(), bytes.size(),
                      off_t(address - mapping->start + mapping->offset));
}

void Image::write(Word address, std::span<const std::byte> bytes) const {
  std::ignore = pwrite(memory_.get(), bytes.data(), bytes.size(), off_t(address));
}

}  // namespace farside::x86
