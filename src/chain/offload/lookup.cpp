// The hash get and the list walk are RedN's offloads (Reda, Canini, Kostić and Peter, NSDI 2022).
// This one also compares whole keys, answers a miss, and is safe beside a writer.

#include "farside/chain/lookup.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>
#include <vector>

#include "chain/offload/layout.hpp"
#include "farside/chain/builder.hpp"

namespace farside::chain {
namespace {

using offload::Answer;
using offload::kAbsent;
using offload::kEpochAt;
using offload::kFound;
using offload::kNameAt;
using offload::kOffsetWidth;
using offload::kOvertaken;
using offload::kSizeWidth;
using offload::kValueSizeAt;
using offload::Layout;

enum class AtMatch : std::uint8_t { kReply, kBreak, kGoOn };

// A call holds the bucket's offset, the kPartEnds index of the name's last part, and the name.
constexpr std::size_t kBucketWidth = 4;
constexpr std::size_t kLastPartAt = 4;
constexpr std::size_t kWantedAt = 5;

/// Where the parts of a name end. A comparison costs requests by its width, so a short key is
/// compared in the first part only.
constexpr std::array<std::size_t, 3> kPartEnds = {24, 72, 251};

/// Writes the chain that searches one bucket.
class SearchSource {
 public:
  SearchSource(Builder& builder, const Layout& layout, AtMatch at_match)
      : b_(builder),
        at_match_(at_match),
        name_size_(layout.options().max_key + 1),
        table_(b_.memory("table")),
        bucket_(b_.argument("bucket", kBucketWidth)),
        last_part_(b_.argument("last_part", 1)),
        wanted_(b_.bytes_argument("wanted", name_size_)),
        entry_(b_.buffer("entry", layout.largest_entry())),
        name_(b_.buffer("name", name_size_)),
        value_(
            b_.buffer("value", at_match == AtMatch::kReply ? 1 : layout.options().max_value + 1)),
        value_size_(b_.variable("value_size")),
        answer_(b_.variable("answer")) {}

  void write() {
    const Slot walks = b_.variable("walks");
    b_.loop([&] {
      walk_bucket();
      b_.if_then(answer_.field(0) != kOvertaken, [&] {
        b_.reply({answer_.field(0), value_.bytes(0, value_size_.field(0, kSizeWidth))});
      });
      b_.add(walks, 1);
      b_.if_then(walks.field(0) == Lookup::kMaxWalks, [&] { b_.reply({answer_.field(0)}); });
      b_.set(answer_, kAbsent);
      b_.set(value_size_, 0);
    });
  }

 private:
  void walk_bucket() {
    const Value began = b_.let(table_.word(kEpochAt));
    const Slot link = b_.variable("link", table_.word(bucket_));
    const Value size = link.field(kOffsetWidth, kSizeWidth);
    b_.loop_while(size != 0, [&] {
      b_.copy(entry_, table_.bytes(link.field(0, kOffsetWidth), size));
      break_if_overtaken(began);  // before anything in the copy is trusted
      b_.copy(name_, entry_.bytes(kNameAt, wanted_.byte(0)));
      if_names_match(0, [&] { take_value(); });
      b_.set(link, entry_.word());
    });
  }

  void take_value() {
    const Value size = entry_.word(kValueSizeAt, kSizeWidth);
    const Bytes value = entry_.bytes(wanted_.byte(0) + kNameAt, size);
    if (at_match_ == AtMatch::kReply) return b_.reply({Value(kFound).field(0), value});
    b_.set(answer_, kFound);
    b_.set(value_size_, size);
    b_.copy(value_, value);
    if (at_match_ == AtMatch::kBreak) b_.break_loop();
  }

  /// What the walk has copied was intact unless the epoch has advanced twice: see Log.
  void break_if_overtaken(const Value& began) {
    const Value now = b_.let(table_.word(kEpochAt));
    b_.if_then(now != began, [&] {
      b_.if_then(now != began + 1, [&] {
        b_.set(answer_, kOvertaken);
        b_.break_loop();
      });
    });
  }

  /// Both names are zero past the wanted one's size.
  void if_names_match(std::size_t part, const Builder::Body& then) {
    const std::size_t from = part == 0 ? 0 : kPartEnds[part - 1];
    const std::size_t to = std::min(kPartEnds[part], name_size_);
    b_.if_then(name_.bytes(from, to - from) == wanted_.bytes(from, to - from), [&] {
      if (to == name_size_) return then();
      b_.if_else(last_part_ == part, then, [&] { if_names_match(part + 1, then); });
    });
  }

  Builder& b_;
  AtMatch at_match_;
  std::size_t name_size_;
  Memory table_;
  Value bucket_;
  Value last_part_;
  Bytes wanted_;
  Bytes entry_;
  Bytes name_;
  Bytes value_;
  Slot value_size_;
  Slot answer_;
};

Builder write_search(const Layout& layout, AtMatch at_match) {
  Builder builder({.max_reply = 1 + layout.options().max_value});
  SearchSource(builder, layout, at_match).write();
  return builder;
}

std::vector<std::byte> arguments_for(const Layout& layout, std::string_view key) {
  const Word bucket = layout.bucket_of(key);
  const std::size_t name_size = key.size() + 1;
  std::vector<std::byte> call(kWantedAt + 1 + layout.options().max_key);
  std::memcpy(call.data(), &bucket, kBucketWidth);
  call[kLastPartAt] =
      static_cast<std::byte>(std::ranges::lower_bound(kPartEnds, name_size) - kPartEnds.begin());
  call[kWantedAt] = static_cast<std::byte>(name_size);
  std::ranges::copy(std::as_bytes(std::span(key)), &call[kWantedAt + 1]);
  return call;
}

/// Repeats the call while the reply is kOvertaken.
template <class Attempt>
std::optional<std::string> call_until_answered(Attempt call) {
  for (int calls = 0; calls < Lookup::kMaxCalls; ++calls) {
    const Reply reply = call();
    const auto answer = static_cast<Answer>(reply.at(0));
    if (answer == kAbsent) return std::nullopt;
    if (answer == kFound) {
      return std::string(reinterpret_cast<const char*>(reply.data()) + 1, reply.size() - 1);
    }
  }
  throw ResourceError(fmt::format("the writer overtook a get {} times: the table needs more grace",
                                  Lookup::kMaxCalls * Lookup::kMaxWalks));
}

ServiceOptions service_options(const Layout& layout, const LookupServiceOptions& options) {
  return {.server = options.server,
          .max_call_bytes = arguments_for(layout, "").size(),
          .max_reply_bytes = 1 + layout.options().max_value,
          .participants = options.participants};
}

/// Marks the memory with the table's options, so that a writer with other options is refused even
/// if it attaches later. Constant bytes cannot be marked, and are only checked.
const Grant& marked(const Grant& table, const Layout& layout) {
  const std::span<const std::byte> bytes = table.bytes();
  layout.check(bytes);
  if (table.is_writable()) layout.mark({const_cast<std::byte*>(bytes.data()), bytes.size()});
  return table;
}

}  // namespace

struct Lookup::State {
  State(const TableOptions& options, AtMatch at_match)
      : layout(options), program(compile(write_search(layout, at_match))) {}

  [[nodiscard]] std::string kind() const {
    return fmt::format("LookupService({})", layout.describe());
  }

  Layout layout;
  Program program;
};

Lookup Lookup::in_table(const TableOptions& options) {
  return Lookup(std::make_shared<State>(options, AtMatch::kReply));
}

Lookup Lookup::in_list(const ListOptions& options, Walk walk) {
  const auto at_match = walk == Walk::kToMatch ? AtMatch::kBreak : AtMatch::kGoOn;
  return Lookup(std::make_shared<State>(options.as_table(), at_match));
}

const Program& Lookup::program() const { return state_->program; }

std::vector<std::byte> Lookup::call_for(std::string_view key) const {
  return arguments_for(state_->layout, key);
}

std::optional<std::string> Lookup::get(Runner& runner, std::string_view key) const {
  const std::vector<std::byte> arguments = call_for(key);
  return call_until_answered([&] { return runner.call(arguments); });
}

LookupService::LookupService(Node& node, std::string_view name, const Lookup& lookup,
                             const Grant& table, const LookupServiceOptions& options, Where where)
    : object_(node, name, lookup.state_->kind(), options.participants, where),
      lookup_(lookup),
      service_(node, object_.part("chain"), lookup.program(),
               {marked(table, lookup.state_->layout)},
               service_options(lookup.state_->layout, options), where) {}

LookupService::LookupService(Node& node, std::string_view name, const Lookup& lookup,
                             const LookupServiceOptions& options, Where where)
    : object_(node, name, lookup.state_->kind(), options.participants, where),
      lookup_(lookup),
      service_(node, object_.part("chain"), service_options(lookup.state_->layout, options),
               where) {}

std::optional<std::string> LookupService::get(std::string_view key, Where where) {
  const Call call(object_, "get", where);
  const std::vector<std::byte> arguments = lookup_.call_for(key);
  return call_until_answered([&] { return service_.call(arguments, where); });
}

}  // namespace farside::chain
