#pragma once

#include <concepts>
#include <cstddef>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "farside/object.hpp"
#include "farside/objects/detail/failures.hpp"
#include "farside/objects/detail/one_caller.hpp"
#include "farside/region.hpp"

namespace farside {

struct RingOptions {
  Rank writer = 0;
  /// In bytes, and also the largest message. From 1 to `RingBuffer::kMaxCapacity`. Each reader
  /// allocates it rounded up to a power of two, and then once more, so that no message is split.
  std::size_t capacity = 1 << 20;
  /// None means every node.
  Ranks participants = {};
};

/// A stream of messages from one writer to all other participants. Each reader gets every message
/// once, whole and in order. With no reader, a send succeeds and goes to nobody.
///
/// Threads of a node may take turns; a call that overlaps another is refused with UsageError.
/// The `try_` calls may serve as `await` predicates.
class RingBuffer {
 public:
  using Message = std::span<const std::byte>;

  static constexpr std::size_t kMaxCapacity = std::size_t{1} << 36;

  RingBuffer(Node& node, std::string_view name, const RingOptions& options = {},
             Where where = Where::current());

  [[nodiscard]] Rank writer() const { return writer_; }
  /// The largest message.
  [[nodiscard]] std::size_t capacity() const { return capacity_; }

  // For the writer. A message is copied and posted before the call returns. One that is too large
  // is a RangeError. Once a reader has failed they throw PeerError. Either way, nothing is sent.

  /// Waits until every reader has room.
  void send(Message message, Where where = Where::current());
  /// False if a reader has no room, as far as the writer has heard; nothing is sent then.
  [[nodiscard]] bool try_send(Message message, Where where = Where::current());
  /// Sends each message in turn. As many as there is room for share one doorbell.
  void send_batch(std::span<const Message> messages, Where where = Where::current());

  /// Waits for room, calls `build` on `size` bytes that are aligned to a word, and sends them. They
  /// hold anything at first, and last until `build` returns. If it throws, nothing is sent. It may
  /// not call this ring. On shm, with one reader, they are the reader's own memory.
  template <std::invocable<std::span<std::byte>> Build>
  void send_in_place(std::size_t size, Build build, Where where = Where::current()) {
    send_built(size, std::ref(build), where);
  }

  // For readers. Where no message has arrived, the `try_` calls return nothing and the others wait.
  // Once the writer has failed, they give the messages that arrived and then throw PeerError.

  std::vector<std::byte> receive(Where where = Where::current());
  [[nodiscard]] std::optional<std::vector<std::byte>> try_receive(Where where = Where::current());

  /// Copies the message to the start of `into` and returns its size. One that does not fit is a
  /// RangeError, and stays in the ring.
  std::size_t receive(std::span<std::byte> into, Where where = Where::current());
  [[nodiscard]] std::optional<std::size_t> try_receive(std::span<std::byte> into,
                                                       Where where = Where::current());

  /// Calls `read` on the next message where it lies, aligned to a word, and then drops it. If
  /// `read` throws, the message stays in the ring. It may not call this ring.
  template <std::invocable<Message> Read>
  void receive_in_place(Read read, Where where = Where::current()) {
    receive_with(std::ref(read), where);
  }

  /// The next message where it lies, aligned to a word. It stays there until it is popped or
  /// received.
  [[nodiscard]] LocalSpan<std::byte> peek(Where where = Where::current());
  [[nodiscard]] std::optional<LocalSpan<std::byte>> try_peek(Where where = Where::current());
  /// Drops the next message, which must have arrived. Throws UsageError, and drops nothing, if
  /// another thread has taken the message that this one last peeked at.
  void pop(Where where = Where::current());

 private:
  using Alone = detail::BiasedOneCaller::Scope;

  /// One word on a cache line of its own.
  struct alignas(64) CacheLine {
    Word word;
  };

  /// How the writer reaches a reader, and hears from it.
  struct Reader {
    RemoteSpan<std::byte> records;
    Remote<Word> head;
    Remote<Word> tail;
    Local<Word> report;  ///< The last tail that it has put to the writer.
    // On shm, the same `records` and `head` for the CPU.
    std::byte* mapped_records = nullptr;
    detail::DirectWord mapped_head = {};
  };

  static constexpr Word kHeaderBytes = sizeof(Word);
  static constexpr Word kLookAhead = 768;  ///< Bytes to prefetch ahead; it hides a cache miss.
  static constexpr Deadline kNoWait = Deadline::min();
  static constexpr Deadline kForEver = Deadline::max();

  static Word record_bytes(std::size_t message_bytes) {
    return kHeaderBytes + (message_bytes + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
  }

  /// If another thread made the last call, waits until its puts have landed.
  void take_over(const Alone& alone) {
    if (!alone.is_biased()) [[unlikely]]
      take_over_slowly(alone.thread());
  }
  void take_over_slowly(int thread);
  /// On shm, a call that will neither wait nor throw needs no `Call` and few checks, which are most
  /// of a short message's cost. If this returns true, end with `caller_.leave_biased()`.
  [[gnu::always_inline]] bool enter_directly() {
    return detail::is_direct(&object_.node()) &&
           caller_.try_enter_biased(detail::this_thread.index);
  }
  /// Ordinary memory for a message that cannot be used where it lies.
  std::span<std::byte> staging(std::size_t size);

  // The writer's side.
  void await_sent();
  void check_message(std::size_t size) const;
  bool make_room(std::size_t size, Deadline deadline);
  bool await_room(Word end, Deadline deadline);
  [[nodiscard]] Word tail_of(const Reader& reader, Word needed) const;
  void map_readers();
  void post(std::span<const Message> messages);
  void store_message(Message message);
  void send_generally(Message message, Where where);
  void send_built(std::size_t size, const std::function<void(std::span<std::byte>)>& build,
                  Where where);

  // A reader's side.
  void await_reported();
  bool has_message(Deadline deadline);
  bool await_message(Deadline deadline);
  [[nodiscard]] LocalSpan<std::byte> front() const;
  void drop(std::size_t size);
  std::size_t take(std::span<std::byte> into);
  std::size_t receive_generally(std::span<std::byte> into, Where where);
  void report(Word tail);
  void check_reader() const;
  std::optional<std::vector<std::byte>> receive_by(Deadline deadline, const Call& call);
  std::optional<std::size_t> receive_by(Deadline deadline, const Call& call,
                                        std::span<std::byte> into);
  std::optional<LocalSpan<std::byte>> peek_by(Deadline deadline, const Call& call);
  void receive_with(const std::function<void(Message)>& read, Where where);
  Word& peeked_by(int thread) { return peeked_[static_cast<std::size_t>(thread)]; }
  void note_take(int thread);

  [[nodiscard]] Word offset_of(Word position) const { return position & (ring_bytes_ - 1); }
  [[nodiscard]] bool is_report_due(Word from, Word to) const {
    return (from ^ to) >= report_interval_;
  }

  Object object_;
  Rank writer_;
  std::size_t capacity_;
  Word ring_bytes_;       ///< A power of two, at least the capacity.
  Word report_interval_;  ///< A power of two. A reader reports when it passes a multiple.
  Region<std::byte> records_;
  Region<CacheLine> lines_;
  // A reader's views of `records_` and `lines_`.
  LocalSpan<std::byte> inbox_;
  const std::byte* mapped_inbox_ = nullptr;  ///< The same; null under the checker.
  Local<Word> head_;                         ///< The end of what has arrived.
  Local<Word> tail_;                         ///< The end of what it has taken.
  Buffer<Word> peek_copy_;  ///< Used only if the specification runs in place of the code.
  Remote<Word> report_;
  std::vector<Reader> readers_;  ///< On the writer.
  detail::BiasedOneCaller caller_;

  // For the thread that is in a call.
  Word position_ = 0;       ///< The end of what this node has sent or taken.
  Word limit_ = 0;          ///< How far it may go before it looks at the other side again.
  bool in_stream_ = false;  ///< A reader's last look showed several messages, and room for more.
  bool is_mapped_ = false;  ///< The writer can store to every reader's ring.
  std::vector<Word> staging_;
  detail::AbandonedCall abandoned_;
  int last_thread_ = -1;
  Word taken_ = 0;            ///< How many messages a reader has taken.
  std::vector<Word> peeked_;  ///< By thread: the number, from 1, of the message peeked at; or 0.
};

}  // namespace farside
