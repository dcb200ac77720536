#pragma once

// The state of an abstract machine: memory, registers, and the contents of every queue.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "model/script.hpp"

namespace farside::model::machines {

/// A write, a request or a response in a queue.
struct Entry {
  enum class Kind : std::uint8_t {
    kWrite,        ///< Of `value` to `target`.
    kMarkedWrite,  ///< An atomic's, which frees the lock bit.
    kUnreadPut,    ///< From `source`, or of `value` if there is no source.
    kPut,          ///< Of `value` to `target`.
    kGet,
    kAdd,
    kCompareSwap,
    kUpdate,  ///< An atomic that has read, and will write `value` to `source`.
    kRemoteFence,
    kAck,
    kResult,  ///< `value`, for `target`.
    kNotice,
  };

  Kind kind = Kind::kNotice;
  Location source = kNone;  ///< kNone is a fresh location, which nothing else accesses.
  Location target = kNone;
  /// A wait for this tag cannot finish while the entry exists.
  std::uint32_t tag = kNone;
  Rank peer = 0;  ///< In a store buffer: whose queue pair it is for.
  Word value = 0;
  Word expected = 0;
};

/// One of a thread's queues. All but the store buffer belong to its queue pair to `peer`.
struct Queue {
  enum class Name : std::uint8_t {
    kStoreBuffer,
    kPipe,  ///< The concrete machine's requests.
    kInbox,
    kOutbox,
    kResponses,
    kRemoteWrites,  ///< wbR
    kLocalWrites,   ///< wbL
  };

  ThreadId thread;
  Name name = Name::kStoreBuffer;
  Rank peer = 0;
};

/// All of a machine's queues, in one array so that a copy is cheap.
class Queues {
 public:
  /// Oldest first. Valid until the next `insert` or `erase` on any queue.
  [[nodiscard]] std::span<const Entry> operator[](Queue queue) const;
  [[nodiscard]] std::span<const Entry> of_thread(ThreadId thread) const;
  [[nodiscard]] std::span<const Entry> all() const { return entries_; }
  [[nodiscard]] std::span<const std::uint64_t> keys() const { return keys_; }

  void push(Queue queue, Entry entry) { insert(queue, (*this)[queue].size(), entry); }
  void insert(Queue queue, std::size_t index, Entry entry);
  void replace(Queue queue, std::size_t index, Entry entry);
  Entry erase(Queue queue, std::size_t index);
  Entry pop(Queue queue) { return erase(queue, 0); }

 private:
  [[nodiscard]] std::size_t find(std::uint64_t key) const;
  [[nodiscard]] std::span<const Entry> between(std::uint64_t first, std::uint64_t last) const;

  std::vector<std::uint64_t> keys_;  ///< Each entry's queue; ascending.
  std::vector<Entry> entries_;
};

struct State {
  struct Cpu {
    std::size_t first_register = 0;
    std::size_t statement = 0;
    bool has_posted = false;  ///< A gfence or a remote await has posted its get.
    Word fetched = 0;         ///< That get's fresh location.
  };

  State() = default;
  explicit State(const Script& script);

  /// Sets `bytes` to a short string that no other state of the same script has.
  void encode(std::string& bytes) const;

  /// Roughly how many words the state takes.
  [[nodiscard]] std::size_t words() const {
    return memory.size() + registers.size() + queues.all().size_bytes() / sizeof(Word);
  }

  std::vector<Word> memory;
  std::vector<Word> registers;
  std::vector<Cpu> cpus;
  std::vector<Rank> locked;  ///< The nodes whose lock bit is taken; ascending.
  Queues queues;
};

}  // namespace farside::model::machines
