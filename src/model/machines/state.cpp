#include "model/machines/state.hpp"

namespace farside::model::machines {
namespace {

constexpr std::uint64_t key_of(Queue queue) {
  return std::uint64_t{queue.thread} << 40 | static_cast<std::uint64_t>(queue.peer) << 8 |
         static_cast<std::uint64_t>(queue.name);
}

auto at(auto& list, std::size_t index) { return list.begin() + static_cast<std::ptrdiff_t>(index); }

}  // namespace

std::size_t Queues::find(std::uint64_t key) const {
  std::size_t index = 0;
  while (index < keys_.size() && keys_[index] < key) ++index;
  return index;
}

std::span<const Entry> Queues::between(std::uint64_t first, std::uint64_t last) const {
  const std::size_t begin = find(first);
  std::size_t end = begin;
  while (end < keys_.size() && keys_[end] < last) ++end;
  return all().subspan(begin, end - begin);
}

std::span<const Entry> Queues::operator[](Queue queue) const {
  return between(key_of(queue), key_of(queue) + 1);
}

std::span<const Entry> Queues::of_thread(ThreadId thread) const {
  return between(key_of({thread}), key_of({thread + 1}));
}

void Queues::insert(Queue queue, std::size_t index, Entry entry) {
  index += find(key_of(queue));
  keys_.insert(at(keys_, index), key_of(queue));
  entries_.insert(at(entries_, index), entry);
}

void Queues::replace(Queue queue, std::size_t index, Entry entry) {
  entries_[find(key_of(queue)) + index] = entry;
}

Entry Queues::erase(Queue queue, std::size_t index) {
  index += find(key_of(queue));
  const Entry entry = entries_[index];
  keys_.erase(at(keys_, index));
  entries_.erase(at(entries_, index));
  return entry;
}

State::State(const Script& script) {
  for (const Script::Variable& variable : script.variables) memory.push_back(variable.initial);
  for (const Script::Thread& thread : script.threads) {
    cpus.push_back({.first_register = registers.size()});
    registers.insert(registers.end(), thread.registers.begin(), thread.registers.end());
  }
}

void State::encode(std::string& bytes) const {
  constexpr std::size_t kLongestNumber = 10;
  bytes.resize(kLongestNumber * (memory.size() + registers.size() + 2 * cpus.size() + 1 +
                                 locked.size() + 8 * queues.all().size()));
  char* out = bytes.data();
  const auto put = [&out](Word number) {  // seven bits a byte
    for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
    *out++ = static_cast<char>(number);
  };

  for (const Word word : memory) put(word);
  for (const Word word : registers) put(word);
  for (const Cpu& cpu : cpus) put(2 * cpu.statement + (cpu.has_posted ? 1 : 0)), put(cpu.fetched);
  put(locked.size());
  for (const Rank node : locked) put(static_cast<Word>(node));
  for (std::size_t index = 0; const Entry& entry : queues.all()) {
    put(queues.keys()[index++]), put(static_cast<Word>(entry.kind));
    put(entry.source + 1), put(entry.target + 1), put(entry.tag + 1);  // kNone wraps to 0
    put(static_cast<Word>(entry.peer)), put(entry.value), put(entry.expected);
  }
  bytes.resize(static_cast<std::size_t>(out - bytes.data()));
}

}  // namespace farside::model::machines
