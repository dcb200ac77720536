#pragma once

#include <optional>
#include <span>
#include <vector>

#include "farside/detail/access.hpp"
#include "farside/object.hpp"
#include "farside/region.hpp"
#include "farside/spec/perform.hpp"

namespace farside::detail {

/// Values of one size, `count` on each host, that any thread may read and update. Every call is
/// linearizable. Each record has a version, which counts its updates.
class VersionedRecords {
 public:
  using Bytes = std::span<std::byte>;

  /// Where a record lies.
  struct Record {
    Remote<Word> next_ticket;
    RemoteSpan<Word> image;  ///< The version and the value, as they are stored.
  };

  VersionedRecords(const Object& object, std::size_t count, std::size_t value_bytes,
                   const Ranks& hosts, Where where);

  /// Throws if there is no such record.
  [[nodiscard]] Record on(Rank host, std::size_t index) const;

  /// One get. Returns the version, or nothing if the get overlapped an update.
  std::optional<Word> try_read(const Record& record, Bytes value) const;
  Word read(const Record& record, Bytes value) const;

  /// Waits for its turn, fills `value`, lets `change` alter it and writes it back. Returns the new
  /// version. If `change` throws, that version has the old value.
  Word update(const Record& record, Bytes value, FunctionRef<void> change);

  /// Returns false, and changes nothing, unless the record is at `version`.
  bool write_if(const Record& record, Word version, std::span<const std::byte> value);

  // What a Versioned does when the checker runs its specification in its place.
  Word abstract_update(Bytes value, FunctionRef<void> change, Where where);
  Word abstract_write(const Call& call, std::initializer_list<Word> arguments);

 private:
  /// What one thread remembers about the records.
  struct ThreadRecordState {
    std::vector<Word> image;  ///< The image that the thread last got or put.
    bool is_changing = false;
  };

  void check_may_update() const;
  void run_change(FunctionRef<void> change);
  [[nodiscard]] std::span<Word> my_image() const;
  std::optional<Word> fetch(const Record& record) const;
  void await_version(const Record& record, Word least, Where where = Where::current()) const;
  void await_turn(const Record& record, Word ticket, Where where = Where::current()) const;
  void publish(const Record& record, Word version, std::span<const std::byte> value);

  const Object& object_;
  std::size_t image_words_;
  Region<Word> tickets_;
  Region<Word> images_;
  mutable PerThread<ThreadRecordState> states_;
};

/// Reads a Versioned as its specification says. Returns the version, or nothing if the read fails.
std::optional<Word> abstract_read(const Call& call, std::span<std::byte> value);

}  // namespace farside::detail
