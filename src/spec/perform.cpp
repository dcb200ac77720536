#include "farside/spec/perform.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "check/guest/host.hpp"
#include "core/misuse.hpp"
#include "farside/spec/specification.hpp"
#include "spec/duty.hpp"

namespace farside::spec {
namespace {

namespace guest = checker::guest;
using checker::NoteKind;
using checker::Service;

/// Lets a counterexample tell of the call in place of its facts.
class Specified {
 public:
  Specified(const Call& call, const Event& event) : event_(event) {
    const Call* outermost = &call;
    while (outermost->outer() != nullptr) outermost = outermost->outer();
    if (outermost->follow()) guest::note_call(NoteKind::kCall, *outermost);
    if (outermost == &call) {
      guest::note(NoteKind::kSpecifiedCall, 0);
    } else {
      guest::note_call(NoteKind::kSpecifiedCall, call);
    }
  }

  Specified(const Specified&) = delete;
  Specified& operator=(const Specified&) = delete;

  ~Specified() {
    const bool is_hash = !bytes_for(event_.result().value_or(0)).empty();
    guest::note_return(NoteKind::kSpecifiedReturn, is_hash ? std::nullopt : event_.result());
  }

 private:
  const Event& event_;
};

const std::function<void(Event&)>& method_of(const Specification& specification, const Call& call) {
  const auto method = specification.methods.find(call.method());
  if (method != specification.methods.end()) return method->second;
  core::misuse(call.where(), fmt::format("the specification of {} has no method \"{}\"",
                                         specification.name, call.method()));
}

void require_check() {
  if (!guest::is_running()) throw UsageError("a word stands for a long value only inside a check");
}

}  // namespace

Word word_for(std::span<const std::byte> bytes) {
  require_check();
  return guest::call(Service::kIntern, bytes.data(), bytes.size());
}

std::span<const std::byte> bytes_for(Word word) {
  require_check();
  const auto* size = reinterpret_cast<const Word*>(guest::call(Service::kLookUp, word));
  if (size == nullptr) return {};
  return {reinterpret_cast<const std::byte*>(size + 1), *size};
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
  core::enter(call.object().node(), call.where());
  const checker::Abstraction& abstraction = guest::Host::of(call.object().node()).abstraction();
  if (abstraction.observer != nullptr) abstraction.observer->performs(call);
  Event event(call, arguments.size() != 0 ? std::span(arguments) : call.arguments());
  const Specified scope(call, event);
  try {
    method_of(abstraction.substitute != nullptr ? *abstraction.substitute : specification,
              call)(event);
  } catch (const BrokenDuty&) {
    throw;
  } catch (const std::exception& fault) {
    if (abstraction.observer != nullptr) abstraction.observer->fails(fault);
    throw;
  }
  return {event.result(), event.work()};
}

}  // namespace farside::spec
