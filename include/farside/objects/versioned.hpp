#pragma once

#include <concepts>
#include <optional>
#include <string_view>

#include "farside/object.hpp"
#include "farside/objects/detail/versioned_records.hpp"

namespace farside {

struct VersionedOptions {
  /// The participant that holds the record.
  Rank home = 0;
  /// None means every node.
  Ranks participants = {};
};

/// A record of any size on one node, at first all zero bytes, that any thread of any participant
/// may read and update. Each call takes effect at one instant before it returns. Readers write
/// nothing and delay nobody; updates take turns in order of arrival.
template <Plain T>
class Versioned {
 public:
  struct Snapshot {
    T value;
    Word version;  ///< How many updates led to it.
  };

  Versioned(Node& node, std::string_view name, const VersionedOptions& options = {},
            Where where = Where::current());

  [[nodiscard]] Rank home() const { return record_.image.rank(); }

  /// Reads with one get. Returns nothing if an update was landing, or its node died half way.
  [[nodiscard]] std::optional<Snapshot> try_read(Where where = Where::current()) const;

  /// Tries until it succeeds. Throws PeerError if it has to wait and a participant has failed.
  [[nodiscard]] Snapshot read(Where where = Where::current()) const;

  // The rest throw PeerError if a participant has failed, and UsageError inside a `change` of this
  // object. If the wait for a turn throws, later turns cannot come, so the object is poisoned.

  /// Calls `change` once on the newest value, while other updates wait, and returns the result. If
  /// `change` throws, the version advances and the value stays.
  template <std::invocable<T&> Change>
  Snapshot update(Change change, Where where = Where::current());

  /// Returns the new version.
  Word write(const T& value, Where where = Where::current());

  /// Writes only if the record is still at `version`, and says whether it did.
  [[nodiscard]] bool write_if(Word version, const T& value, Where where = Where::current());

 private:
  Object object_;
  detail::VersionedRecords records_;
  detail::VersionedRecords::Record record_;
};

}  // namespace farside

#include "farside/objects/detail/versioned.hpp"
