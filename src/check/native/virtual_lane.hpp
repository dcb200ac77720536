#pragma once

#include <unordered_map>
#include <vector>

#include "check/native/strand.hpp"
#include "core/host.hpp"
#include "core/lane.hpp"

namespace farside::checker {

/// One thread's CPU and NIC under the checker: turns the core's calls into the model's
/// instructions.
class VirtualLane : public core::Lane, private fabric::Endpoint, private core::Simulator {
 public:
  /// The longest put, get, load or store that is modelled. Each word of it is an event.
  static constexpr std::size_t kMaxTransferBytes = 16 << 10;

  /// A thread that reads one value this often from one line, and changes nothing, is spinning.
  static constexpr std::uint32_t kSpinLimit = 500;
  /// With a remote atomic in the loop, each turn slows the search so much that it would not get
  /// there.
  static constexpr std::uint32_t kAtomicSpinLimit = 100;

  VirtualLane(Stage& stage, model::ThreadId id, Node& of, std::function<void()> task);

  [[nodiscard]] Stage& stage() const { return stage_; }
  [[nodiscard]] Strand& strand() { return strand_; }
  [[nodiscard]] const Strand& strand() const { return strand_; }

  /// Makes ready for another execution.
  void reset();

  bool await(const core::Await& await);

  /// Numbers this thread's buffers, from 1.
  std::uint64_t count_buffer() { return ++books_.buffers; }

  /// Any number below `count`.
  std::uint32_t choose(std::uint32_t count, std::string_view function);

  /// Waits until all that this thread has posted has taken effect.
  void drain(std::string_view function);

  /// Issues an instruction that is a memory fence too.
  model::Instruction& issue_fence(model::Op op, std::string_view function);

  /// A load and a store of a word that is only the checker's business.
  Word load_word(detail::Address address);
  void store_word(detail::Address address, Word value);

 private:
  using Ticket = fabric::Ticket;
  using Target = fabric::Target;
  using Place = detail::Place;

  /// An operation that has not been waited for.
  struct Pending {
    std::uint32_t ordinal;
    Rank peer;
  };

  /// What a failed await attempt must leave as it found it.
  struct Books {
    std::vector<Pending> pending;
    Ranks unflushed;  ///< Peers with a put or an atomic that no get has followed.
    std::vector<std::pair<Ticket, Ticket>> unions;
    std::uint64_t buffers = 0;
    bool unfenced = false;
  };

  /// An await in progress.
  struct Waiting {
    Books books;                          ///< As they were at its start.
    std::vector<std::uint64_t> failures;  ///< What each failed attempt saw.
  };

  // fabric::Endpoint
  Ticket put_value(Target to, const void* from, std::size_t size) override;
  Ticket put_word(Target to, Word value) override;
  Ticket put(Target to, Place from, std::size_t size) override;
  Ticket get(Place to, Target from, std::size_t size) override;
  Ticket atomic(Place old, Target at, fabric::Atomic operation) override;
  void read(void* to, Target from, std::size_t size) override;
  Word atomic_now(Target at, fabric::Atomic operation) override;
  bool test(Ticket ticket, fabric::PeerMask peers) override;
  void remote_fence(Rank peer) override;
  Ticket flush(Rank peer) override { return flush_for_program(peer, "flush"); }
  Ticket flush_all() override { return flush_for_program(std::nullopt, "flush"); }
  void set_batching(bool /*batching*/) override {}
  void send_held() override {}
  [[nodiscard]] bool quiet() const override { return true; }
  [[nodiscard]] Counters counters(Rank /*peer*/) const override { return {}; }

  // core::Simulator
  void load(void* to, Place from, std::size_t size) override;
  void store(Place to, const void* from, std::size_t size, bool padded) override;
  Word update(Place at, fabric::Atomic operation) override;
  void view() override;
  bool may_throw() override { return strand_.may_throw(); }
  void memory_fence() override;
  void global_fence(std::optional<Rank> peer) override;
  Ticket both(Ticket a, Ticket b) override;
  std::optional<std::size_t> wait(std::span<const Work> works, bool may_give_up) override;
  void end_call(const Call& call) noexcept override { strand_.end_call(call); }

  using List = std::span<const model::Access> model::Instruction::*;

  bool is_local(Place place, std::size_t size);
  bool is_modelled(detail::Address address, std::size_t size);
  void add(List list, detail::Address address, std::size_t size, const void* data = nullptr);
  void add_private(List list, detail::Address like, std::size_t size, const void* data = nullptr);
  Word yielded(detail::Address address, Word otherwise = 0);
  void note_read(detail::Address address, Word value);
  void note_change();

  Ticket put_copy(Target to, const void* from, std::size_t size, bool padded);
  void issue_atomic(Target at, fabric::Atomic operation);
  Ticket posted(model::Op op, Rank peer);
  Ticket flush_to(std::optional<Rank> peer, std::string_view function);
  Ticket flush_for_program(std::optional<Rank> peer, std::string_view function);
  void collect(Ticket ticket);
  bool is_pending(Ticket ticket);
  void complete(Ticket ticket, std::string_view function);

  Stage& stage_;
  Strand strand_;
  Books books_;
  std::vector<Waiting> waitings_;  ///< Those past `awaits_` are kept for their buffers.
  std::size_t awaits_ = 0;
  std::vector<Ticket> tickets_;
  std::vector<std::uint32_t> collected_;
  std::unordered_map<std::uint64_t, std::uint32_t> repeats_;
  std::uint32_t spin_limit_ = kSpinLimit;
};

/// A place under the checker is an address, without a key.
inline detail::Place place_at(detail::Address address) {
  return {reinterpret_cast<std::byte*>(address), 0};
}
inline detail::Address address_of(detail::Place place) {
  return reinterpret_cast<detail::Address>(place.address);
}

inline model::Update update_of(fabric::Atomic operation) {
  if (operation.kind == fabric::Atomic::Kind::kFetchAdd) return {.operand = operation.operand};
  return {model::Update::Kind::kCompareSwap, operation.desired, operation.operand};
}

inline std::string_view name_of(fabric::Atomic operation) {
  return operation.kind == fabric::Atomic::Kind::kFetchAdd ? "fetch_add" : "compare_swap";
}

}  // namespace farside::checker
