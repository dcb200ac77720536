#pragma once

#include <optional>
#include <span>

#include "farside/objects/rome.hpp"
#include "objects/memory/rome/gate.hpp"

namespace farside::rome {

/// `bytes`, rounded up to whole words.
constexpr std::size_t padded(std::size_t bytes) {
  return (bytes + sizeof(Word) - 1) / sizeof(Word) * sizeof(Word);
}

/// What a slot holds. Only `active` changes while the slot is current or pinned.
struct Label {
  Word version;
  Word base_size;
  Word active;  ///< The log's size, and above it the number of marks.
};

/// The protocol of a Rome. Each version lies in a slot, its log right behind its base.
///
/// The gate names the current slot, and counts remote readers into and out of it. Moving the gate
/// tells the writer how many entered the old slot, and it reuses that slot once as many have left.
/// Local readers count themselves with the CPU.
class Versions {
 public:
  /// The version of a pin that knows only its slot.
  static constexpr Word kUnlabelled = ~Word{0};

  /// The capacities of `options` are in bytes.
  Versions(const Object& rome, const RomeOptions& options, Where where,
           int version_bits = Gate::kVersionBits);

  [[nodiscard]] static Versions& of(RawRome& rome) { return *rome.versions_; }

  [[nodiscard]] const Object& object() const { return object_; }
  [[nodiscard]] Rank host() const { return host_; }
  [[nodiscard]] bool is_here() const { return host_ == node_.rank(); }
  [[nodiscard]] std::size_t slots() const { return slots_; }
  [[nodiscard]] std::size_t base_capacity() const { return base_capacity_; }
  [[nodiscard]] std::size_t log_capacity() const { return log_capacity_; }

  [[nodiscard]] RemoteSpan<Label> remote_labels() const {
    return memory_.span_on(host_).subspan(0, slots_ * sizeof(Label)).as<Label>();
  }
  [[nodiscard]] RemoteSpan<std::byte> remote(std::size_t slot, std::size_t offset,
                                             std::size_t size) const {
    return memory_.span_on(host_).subspan(start_of(slot) + offset, size);
  }
  [[nodiscard]] LocalSpan<std::byte> local(std::size_t slot, std::size_t offset,
                                           std::size_t size) const {
    return memory_.local_span().subspan(start_of(slot) + offset, size);
  }

  // Any thread.

  /// The thread must release the pin itself, before it takes another, or pass it to `hold`.
  RomePin pin() { return is_here() ? pin_here() : pin_from_afar(); }
  /// Lets the pin last beside others, and any thread release it.
  void hold(RomePin& pin);
  void release(std::size_t slot, bool is_held) noexcept;
  /// From the start of the slot, plus `offset`.
  void read(std::size_t slot, std::size_t offset, std::span<std::byte> to);

  // A remote reader that has other things to fetch when the version is new.

  /// As `pin`, but posts nothing behind its atomic, and so is one trip on the wire. If the version
  /// is not the one that this thread last pinned in this way (at first, 0), the pin is unlabelled:
  /// get `remote_label` and pass it to `attach`.
  RomePin pin_again();
  [[nodiscard]] RemoteSpan<Label> remote_label(const RomePin& pin) const {
    return remote_labels().subspan(pin.state_.slot, 1);
  }
  void attach(const Label& label, RomePin& pin);

  /// The start of a base that is known to have `size` bytes, even if its pin is unlabelled.
  [[nodiscard]] RemoteSpan<std::byte> remote_base(const RomePin& pin, std::size_t size) const {
    return remote(pin.state_.slot, 0, size);
  }

  // The writer.

  /// Throws UsageError if another thread has one.
  class Writing {
   public:
    explicit Writing(Versions& versions);
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing();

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
  struct Ledger {
    Word slot;  ///< As the gate's last move left it.
    Word is_writing;
  };

  /// What only the host knows about a slot.
  struct alignas(64) Use {
    Word local_pins;
    Word is_draining;  ///< No longer current, and not yet seen to be deserted.
  };

  /// A remote reader's own. Its results land in the buffers, which are made when first needed.
  struct Visitor {
    std::optional<Buffer<Word>> words;
    std::optional<Buffer<std::byte>> bulk;
    Tenancy last;  ///< Was current before this thread's next call.
  };

  [[nodiscard]] std::size_t start_of(std::size_t slot) const {
    return labels_bytes_ + slot * slot_bytes_;
  }
  [[nodiscard]] Local<Label> label(std::size_t slot) const { return labels_[slot]; }
  [[nodiscard]] Local<Word> local_pins(std::size_t slot) const {
    return uses_.local(slot).member(&Use::local_pins);
  }
  [[nodiscard]] std::size_t current_slot() const {
    return ledger_.local().member(&Ledger::slot).load();
  }

  RomePin pin_here();
  RomePin pin_from_afar();
  RomePin pin_of(std::size_t slot, Local<Label> label);
  static RomePin::State state_of(std::size_t slot, const Label& label);
  LocalSpan<Word> landing();
  void move_gate(Tenancy from, Tenancy to);
  bool is_draining(std::size_t slot);

  const Object& object_;
  Node& node_;
  Rank host_;
  std::size_t slots_;
  std::size_t base_capacity_;
  std::size_t log_capacity_;
  std::size_t labels_bytes_;
  std::size_t slot_bytes_;
  Region<std::byte> memory_;  ///< The labels, then the slots.
  Gate gate_;
  LocalSpan<Label> labels_;
  Buffer<Ledger> ledger_;
  Buffer<Use> uses_;
  PerThread<Visitor> visitors_;
};

}  // namespace farside::rome
