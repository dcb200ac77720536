#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/event.hpp"

namespace farside::model {

/// A set of events or points that empties in constant time.
class Marks {
 public:
  void clear(std::size_t size) {
    if (marks_.size() < size) marks_.resize(2 * size);
    ++round_;
  }
  [[nodiscard]] bool contains(std::uint32_t id) const { return marks_[id] == round_; }
  /// False if it was there.
  bool insert(std::uint32_t id) {
    if (contains(id)) return false;
    marks_[id] = round_;
    return true;
  }

 private:
  std::vector<std::uint64_t> marks_;
  std::uint64_t round_ = 0;
};

/// An execution, whole or in the making: events, what each read reads (rf), and the order of the
/// writes to each location (mo). It does not judge them; `Consistency` does.
class Graph {
 public:
  struct Thread {
    bool exists = false;
    EventId spawn = kNone;
    std::vector<OperationId> operations;  ///< In program order.
  };

  /// A state to rewind to.
  struct Mark {
    std::uint32_t operations;
    std::uint32_t placements;
  };

  /// Empties the graph, and gives it the threads that nobody spawns.
  void reset(ThreadId first_threads);

  /// Appends an instruction to a thread, with its events unplaced.
  OperationId declare(ThreadId thread, const Instruction& instruction);

  /// Makes a read read `choice`, puts a write just after `choice`, or gives a choice its value.
  /// A write takes its value from the reads of its operation.
  void place(EventId id, EventId choice = kInitial);

  /// For building candidate executions: says what an unplaced read will read.
  void presume(EventId read, Word value) { events_[read].value = value; }

  [[nodiscard]] Mark mark() const;
  void rewind(Mark mark);

  /// Becomes `whole` as it was when `read` was placed, plus the events in `kept` and their
  /// operations. The access of `read` is unplaced and keeps its stamp. Returns each event's new id,
  /// or kNone. It cannot be rewound past this state.
  std::span<const EventId> restrict(const Graph& whole, EventId read, const Marks& kept);

  [[nodiscard]] std::span<const Event> events() const { return events_; }
  [[nodiscard]] const Event& event(EventId id) const { return events_[id]; }

  /// In the order of declaring, which the threads' data flow respects.
  [[nodiscard]] std::span<const Operation> operations() const { return operations_; }
  [[nodiscard]] const Operation& operation(OperationId id) const { return operations_[id]; }
  [[nodiscard]] const Operation& operation_of(EventId id) const {
    return operations_[events_[id].operation];
  }

  /// By id; some may not exist.
  [[nodiscard]] std::span<const Thread> threads() const { return threads_; }
  /// Null if the thread has none.
  [[nodiscard]] const Operation* last_operation(ThreadId thread) const {
    const std::vector<OperationId>& all = threads_[thread].operations;
    return all.empty() ? nullptr : &operations_[all.back()];
  }

  [[nodiscard]] std::span<const Link> links(const Event& event) const {
    return {links_.data() + event.first_link, links_.data() + event.last_link};
  }

  /// The events that have a stamp, in its order.
  [[nodiscard]] std::span<const EventId> by_stamp() const { return by_stamp_; }
  /// kNone if nothing has been placed since `reset` or `restrict`.
  [[nodiscard]] EventId last_placed() const { return placed_.empty() ? kNone : placed_.back(); }
  /// The first event that has no stamp, or kNone.
  [[nodiscard]] EventId first_unplaced() const;

  // A location's writes and their readers. `write` may be kInitial.

  [[nodiscard]] EventId last_write(Location location) const {
    return location < cells_.size() ? cells_[location].last_write : kInitial;
  }
  [[nodiscard]] EventId write_after(Location location, EventId write) const {
    return write == kInitial ? cells_[location].first_write : events_[write].next;
  }
  [[nodiscard]] EventId first_reader(Location location, EventId write) const {
    return write == kInitial ? cells_[location].first_reader : events_[write].first_reader;
  }

  /// What an operation of at most one word has read.
  [[nodiscard]] Word value_read(const Operation& operation) const;

  /// False for the write of a compare-swap that has failed.
  [[nodiscard]] bool will_write(EventId write) const;

  /// Appends what an operation yields to its thread.
  void yield(const Operation& operation, std::vector<Word>& values) const;

  /// False if flush order and atomic order are sure to have nothing to decide.
  [[nodiscard]] bool may_have_open_orders() const { return gets_and_atomics_ > 0; }

  /// False if every access is sure to be one event.
  [[nodiscard]] bool may_have_parts() const { return may_have_parts_; }

 private:
  class Declaration;

  struct Cell {
    EventId first_write = kNone;
    EventId last_write = kInitial;
    EventId first_reader = kNone;  ///< Of the first value.
  };

  EventId& next_write(Location location, EventId write);
  EventId& previous_write(Location location, EventId write);
  EventId& readers(Location location, EventId write);
  [[nodiscard]] Word value_written(const Event& write) const;
  [[nodiscard]] Word gather(const Operation& operation, std::uint32_t offset,
                            std::uint32_t size) const;
  void unplace(EventId id);

  void append(const Operation& operation) {
    operations_.push_back(operation);
    enter(static_cast<OperationId>(operations_.size() - 1));
  }

  /// Gives an operation to its thread.
  void enter(OperationId id) {
    const Operation& operation = operations_[id];
    threads_[operation.thread].operations.push_back(id);
    if (operation.has_results()) ++gets_and_atomics_;
    if (operation.op != Op::kSpawn) return;
    if (threads_.size() <= operation.argument) threads_.resize(operation.argument + 1);
    threads_[operation.argument].exists = true;
    threads_[operation.argument].spawn = operation.first;
  }

  void copy_prefix(const Graph& whole, std::span<const Operation> operations);
  void copy_operation(const Graph& whole, const Operation& operation);

  std::vector<Event> events_;
  std::vector<Operation> operations_;
  std::vector<Link> links_;
  std::vector<Thread> threads_;
  std::vector<Cell> cells_;
  std::vector<EventId> by_stamp_;
  std::vector<EventId> placed_;
  std::vector<EventId> renamed_;
  std::uint32_t gets_and_atomics_ = 0;
  bool may_have_parts_ = false;
};

}  // namespace farside::model
