#pragma once

#include <optional>
#include <span>

#include "farside/objects/rome.hpp"
#include "objects/memory/rome/read_indicator.hpp"

namespace farside::rome {

/// `bytes`, rounded up to whole words.
constexpr std::size_t padded(std::size_t bytes) {
  return (bytes + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
}

/// Describes the version in a slot. Only `active` changes while the slot is current or pinned.
struct SlotHeader {
  Word version;
  Word base_size;
  Word active;  ///< The log's size in the low 32 bits, and the number of marks in the high 32.
};

/// The slots of a Rome, and the steps by which readers pin them and the writer fills them.
class Versions {
 public:
  /// The version of a pin whose header has not been read.
  static constexpr Word kUnknownVersion = ~Word{0};

  /// The capacities of `options` are in bytes.
  Versions(const Object& rome, const RomeOptions& options, Where where,
           int version_bits = ReadIndicator::kVersionBits);

  [[nodiscard]] static Versions& of(RawRome& rome) { return *rome.versions_; }

  [[nodiscard]] const Object& object() const { return object_; }
  [[nodiscard]] Rank host() const { return host_; }
  [[nodiscard]] bool is_host() const { return host_ == node_.rank(); }
  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::size_t base_capacity() const { return base_capacity_; }
  [[nodiscard]] std::size_t log_capacity() const { return log_capacity_; }

  [[nodiscard]] RemoteSpan<SlotHeader> remote_headers() const {
    return memory_.span_on(host_).subspan(0, slots_ * sizeof(SlotHeader)).as<SlotHeader>();
  }
  [[nodiscard]] RemoteSpan<std::byte> remote(std::size_t slot, std::size_t offset,
                                             std::size_t size) const {
    return memory_.span_on(host_).subspan(start_of(slot) + offset, size);
  }
  [[nodiscard]] LocalSpan<std::byte> local(std::size_t slot, std::size_t offset,
                                           std::size_t size) const {
    return memory_.local_span().subspan(start_of(slot) + offset, size);
  }

  // For any thread.

  /// The thread must release the pin itself, before it takes another, or pass it to `hold`.
  RomePin pin() { return is_host() ? pin_local() : pin_remote(); }
  /// Lets this thread take more pins while it has this one, and lets any thread release it.
  void hold(RomePin& pin);
  void release(std::size_t slot, bool is_held) noexcept;
  /// `offset` counts from the start of the slot.
  void read(std::size_t slot, std::size_t offset, std::span<std::byte> to);

  // For a remote reader that has other things to fetch anyway when the version is new.

  /// As `pin`, but posts nothing behind its atomic, and so is one trip on the wire. If the version
  /// is not the one that this thread last pinned in this way (at first, 0), the pin has
  /// `kUnknownVersion`. The caller must then get `remote_header` and pass it to `set_header`.
  RomePin pin_in_one_trip();
  [[nodiscard]] RemoteSpan<SlotHeader> remote_header(const RomePin& pin) const {
    return remote_headers().subspan(pin.state_.slot, 1);
  }
  void set_header(const SlotHeader& header, RomePin& pin);

  /// The start of a base that is known to have `size` bytes, even if the pin lacks its header.
  [[nodiscard]] RemoteSpan<std::byte> remote_base(const RomePin& pin, std::size_t size) const {
    return remote(pin.state_.slot, 0, size);
  }

  // For the writer.

  /// Marks a write in progress. Throws UsageError if another thread is in one.
  class WriterGuard {
   public:
    explicit WriterGuard(Versions& versions);
    WriterGuard(const WriterGuard&) = delete;
    WriterGuard& operator=(const WriterGuard&) = delete;
    ~WriterGuard();

    Versions* operator->() const { return &versions_; }

   private:
    Versions& versions_;
  };

  bool try_append(std::span<const std::byte> bytes, bool is_marked);
  bool try_compact(std::span<const std::byte> base);
  [[nodiscard]] Word version() const;
  [[nodiscard]] std::size_t log_room() const;
  std::optional<std::size_t> spare_slot();
  bool is_in_use(Word version);

 private:
  /// The writer's own state.
  struct WriterState {
    Word slot;  ///< The current one.
    Word is_writing;
  };

  /// What only the host knows about a slot.
  struct alignas(64) SlotState {
    Word local_pins;
    Word is_draining;  ///< No longer current, and not yet seen to be without readers.
  };

  /// The state of one remote thread. Its gets land in the buffers, which are made at first need.
  struct RemoteReader {
    std::optional<Buffer<Word>> words;
    std::optional<Buffer<std::byte>> bulk;
    VersionSlot last;  ///< What `pin_in_one_trip` last pinned.
  };

  [[nodiscard]] std::size_t start_of(std::size_t slot) const {
    return headers_bytes_ + slot * slot_bytes_;
  }
  [[nodiscard]] Local<SlotHeader> header(std::size_t slot) const { return headers_[slot]; }
  [[nodiscard]] Local<Word> local_pins(std::size_t slot) const {
    return slot_states_.local(slot).member(&SlotState::local_pins);
  }
  [[nodiscard]] std::size_t current_slot() const {
    return writer_.local().member(&WriterState::slot).load();
  }

  RomePin pin_local();
  RomePin pin_remote();
  RomePin pin_of(std::size_t slot, Local<SlotHeader> header);
  static RomePin::State state_of(std::size_t slot, const SlotHeader& header);
  LocalSpan<Word> result_words();
  void make_current(VersionSlot from, VersionSlot to);
  bool is_draining(std::size_t slot);

  const Object& object_;
  Node& node_;
  Rank host_;
  std::size_t slots_;
  std::size_t base_capacity_;
  std::size_t log_capacity_;
  std::size_t headers_bytes_;
  std::size_t slot_bytes_;
  Region<std::byte> memory_;  ///< The headers, then the slots.
  ReadIndicator indicator_;
  LocalSpan<SlotHeader> headers_;
  Buffer<WriterState> writer_;
  Buffer<SlotState> slot_states_;
  PerThread<RemoteReader> readers_;
};

}  // namespace farside::rome
