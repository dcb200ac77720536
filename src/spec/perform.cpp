#include "farside/spec/perform.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstring>
#include <unordered_map>
#include <vector>

#include "check/native/virtual_lane.hpp"
#include "core/misuse.hpp"
#include "farside/spec/specification.hpp"
#include "spec/duty.hpp"

namespace farside::spec {
namespace {

/// By hash, so that a word is the same in every execution. One check runs in a process at a time.
std::unordered_map<Word, std::vector<std::byte>>& long_values() {
  static std::unordered_map<Word, std::vector<std::byte>> values;
  return values;
}

/// Lets a story tell of the call in place of its facts.
class Specified {
 public:
  Specified(checker::Strand& strand, const Event& event) : strand_(strand), event_(event) {
    strand_.begin_specified();
  }
  Specified(const Specified&) = delete;
  Specified& operator=(const Specified&) = delete;
  ~Specified() {
    const bool is_hash = long_values().contains(event_.result().value_or(0));
    strand_.end_specified(is_hash ? std::nullopt : event_.result());
  }

 private:
  checker::Strand& strand_;
  const Event& event_;
};

const std::function<void(Event&)>& method_of(const Specification& specification, const Call& call) {
  const auto method = specification.methods.find(call.method());
  if (method != specification.methods.end()) return method->second;
  core::misuse(call.where(), fmt::format("the specification of {} has no method \"{}\"",
                                         specification.name, call.method()));
}

}  // namespace

Word word_for(std::span<const std::byte> bytes) {
  const Word word = XXH3_64bits(bytes.data(), bytes.size()) | 1;
  long_values().try_emplace(word, bytes.begin(), bytes.end());
  return word;
}

std::span<const std::byte> bytes_for(Word word) {
  const auto found = long_values().find(word);
  if (found == long_values().end()) return {};
  return found->second;
}

Word word_for(Peers ranks) {
  static_assert(limits::kMaxCheckedNodes <= 64);
  Word bits = 0;
  for (const Rank rank : ranks) bits |= Word{1} << (static_cast<unsigned>(rank) % 64);
  return bits;
}

Word encode_bytes(std::span<const std::byte> value) {
  if (std::ranges::count(value, std::byte{0}) == std::ssize(value)) return 0;
  if (value.size() > sizeof(Word)) return word_for(value);
  Word word = 0;
  std::memcpy(&word, value.data(), value.size());
  return word;
}

void decode_bytes(Word word, std::span<std::byte> value) {
  const std::span<const std::byte> bytes =
      value.size() > sizeof word ? bytes_for(word) : std::as_bytes(std::span(&word, 1));
  std::ranges::fill(value, std::byte{0});
  std::copy_n(bytes.begin(), std::min(value.size(), bytes.size()), value.begin());
}

Effect perform(const Call& call, const Specification& specification,
               std::initializer_list<Word> arguments) {
  if (!call.is_abstract()) {
    core::misuse(call.where(), "this call is real; use `perform` only if `call.is_abstract()`");
  }
  auto& lane = static_cast<checker::VirtualLane&>(core::enter(call.object().node(), call.where()));
  const checker::Abstraction& abstraction = lane.stage().abstraction;
  if (abstraction.witness != nullptr) abstraction.witness->performs(call);
  Event event(call, arguments.size() != 0 ? std::span(arguments) : call.arguments());
  const Specified scope(lane.strand(), event);
  try {
    method_of(abstraction.substitute != nullptr ? *abstraction.substitute : specification,
              call)(event);
  } catch (const BrokenDuty&) {
    throw;
  } catch (const std::exception& fault) {
    if (abstraction.witness != nullptr) abstraction.witness->fails(fault);
    throw;
  }
  return {event.result(), event.work()};
}

}  // namespace farside::spec
