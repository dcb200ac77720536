#pragma once

#include <deque>
#include <map>

#include "check/history.hpp"
#include "check/inspect.hpp"
#include "check/locations.hpp"
#include "check/sites.hpp"
#include "check/subject.hpp"

namespace farside::checker {

/// Everything that has one name or number in all executions of a program.
class Catalog {
 public:
  /// A call of an object's method.
  struct Call {
    report::Trace::Call words;  ///< Without its line and its result.
    std::uint32_t site;
  };

  struct Thread {
    Word key;
    Rank rank;
    model::ThreadId parent = model::kNone;
  };

  /// Borrows all but `look`, which it calls now and then during long work.
  Catalog(const Subject& of, const CheckOptions& asked, const Extras& wanted, Facts& known,
          std::function<void()> look_at_limits);

  [[nodiscard]] const Process& process(Rank rank) const { return *subject.processes[rank]; }

  /// The number of a thread's k-th child; kNone if there are too many threads.
  model::ThreadId child_of(model::ThreadId parent, std::uint32_t earlier_children);
  /// "rank 1", or "thread 2 of rank 1".
  [[nodiscard]] std::string title_of(model::ThreadId thread) const;
  /// "counter[2]", without the rank.
  [[nodiscard]] std::string name_of(detail::Address address) const;

  /// Keeps bytes where every node can read them, after their size. Returns a hash, never 0.
  Word intern(std::string_view bytes);
  /// Where the bytes of a hash are, or 0.
  [[nodiscard]] Word address_of_interned(Word hash) const;
  [[nodiscard]] std::string_view interned_at(Word address) const;

  /// A ticket for the operations of both.
  Word both(Word a, Word b);
  /// A ticket for a thread's operation.
  static Word ticket_of(std::uint32_t ordinal);
  static bool is_ticket(Word value);
  /// The ticket's operations that are pending, in descending order.
  [[nodiscard]] std::vector<std::uint32_t> pending_of(Word ticket,
                                                      std::span<const Pending> pending) const;

  /// Each node has its own copy of a file that it writes, so no other may use it.
  void note_file(Rank rank, const std::string& path, NoteKind::Kind use);
  /// The search leaves something out. The first reason is kept.
  void leave_unexplored(const std::function<std::string()>& reason);

  const Subject& subject;
  const CheckOptions& options;
  const Extras& extras;
  Facts& facts;
  std::function<void()> look;

  Locations locations;
  Sites sites;
  std::vector<Thread> threads;
  std::vector<Call> calls;
  std::unordered_map<Word, std::size_t> call_numbers;  ///< By a hash.
  std::string unexplored;
  bool reads_counters = false;
  bool compares_times = false;
  bool handles_signals = false;

 private:
  struct FileUse {
    Word seekers = 0;  ///< A bit for each rank.
    Word readers = 0;
    Word writers = 0;
  };

  std::vector<std::string> interned_;
  std::unordered_map<Word, std::size_t> interned_numbers_;
  std::vector<std::pair<Word, Word>> unions_;
  std::map<std::pair<Word, Word>, Word> union_tickets_;
  std::map<std::string, FileUse> files_;
};

/// Addresses in every node's memory that belong to no thread and no process.
namespace window {

/// A gibibyte for each allocation of network memory, through which the CPU reaches it.
inline constexpr AddressRange kViews = {Word{0x11} << 40, Word{0x1d} << 40};
inline constexpr AddressRange kInterned = {Word{0x1d} << 40, Word{0x1e} << 40};
inline constexpr Word kMostInternedBytes = 1 << 20;
/// The queue of each futex, and whether each word that threads race for has been freed.
inline constexpr AddressRange kCompanions = {Word{0x1e} << 40, Word{0x1f} << 40};
/// A word for each allocation: a bit for each host, while this node holds it.
inline constexpr AddressRange kHolds = {Word{0x1f} << 40, Word{0x20} << 40};

}  // namespace window

}  // namespace farside::checker
