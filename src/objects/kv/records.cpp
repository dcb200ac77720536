#include "objects/kv/records.hpp"

#include <utility>

namespace farside::kv {
namespace {

char* text_of(std::span<Word> record) { return reinterpret_cast<char*>(record.data() + 1); }

}  // namespace

Records::Records(Node& node, RemoteSpan<Word> memory, RemoteSpan<Word> bitmap)
    : node_(node),
      memory_(memory),
      format_(memory.size() / kGranuleWords),
      heap_(node, bitmap, memory.size() / kGranuleWords) {}

std::optional<Record> Records::read(Scratch& scratch, Sighting sighting, Reading reading) {
  const RemoteSpan<Word> from = front(sighting.seen);
  node_.read(scratch.record(from.size()), from);  // done before the slot is read again
  if (node_.read(sighting.slot) != sighting.seen) return std::nullopt;
  return read_on(scratch, sighting, reading, from.size());
}

std::optional<Record> Records::read_on(Scratch& scratch, Sighting sighting, Reading reading,
                                       std::size_t fetched) {
  const auto head = std::bit_cast<RecordHead>(scratch.record(1).front());
  const Extent first = {format_.front(sighting.seen).start,
                        static_cast<std::uint32_t>(head.first_granules)};
  const Placement placement = {first, head.words()};
  const bool whole = reading == Reading::kKeyAndValue;
  const std::span<Word> copy = scratch.record(whole ? head.words() : head.words_to_key());

  const std::size_t unbroken = first.words() < placement.words ? first.words() - 1 : first.words();
  if (copy.size() > std::min(fetched, unbroken) && !follow_links(sighting, placement, copy)) {
    return std::nullopt;
  }
  const std::string_view key(text_of(copy), head.key_bytes);
  return Record{placement, key, {key.end(), whole ? std::size_t{head.value_bytes} : 0}};
}

/// Fills `to` from the start of `record`. False if the slot has changed.
bool Records::follow_links(Sighting sighting, Placement record, std::span<Word> to) {
  for (Extent extent = record.first;;) {
    const bool is_last = extent.words() >= record.words || extent.words() > to.size();
    const std::span<Word> part = to.first(std::min(extent.words(), to.size()));
    node_.read(part, words_of(extent).subspan(0, part.size()));
    if (node_.read(sighting.slot) != sighting.seen) return false;
    if (is_last) return true;
    extent = std::bit_cast<Extent>(part.back());
    to = to.subspan(part.size() - 1);
    record.words -= part.size() - 1;
  }
}

std::optional<Placement> Records::write(Scratch& scratch, std::string_view key,
                                        std::string_view value) {
  RecordHead head = {};
  head.key_bytes = key.size() & 0xffff;
  head.value_bytes = value.size() & 0x1ff'ffff;
  if (!heap_.allocate(scratch, head.words())) return std::nullopt;
  const std::span<const Extent> extents = scratch.extents();
  head.first_granules = extents.front().granules & 0x7f'ffff;

  std::span<Word> rest = scratch.record(head.words());
  rest.back() = 0;  // the padding
  rest.front() = std::bit_cast<Word>(head);
  std::ranges::copy(value, std::ranges::copy(key, text_of(rest)).out);

  for (std::size_t i = 0; i + 1 < extents.size(); ++i) {
    const std::span<Word> part = rest.first(extents[i].words());
    const Word displaced = std::exchange(part.back(), std::bit_cast<Word>(extents[i + 1]));
    node_.put(words_of(extents[i]), part);
    part.back() = displaced;
    rest = rest.subspan(part.size() - 1);
  }
  node_.put(words_of(extents.back()), rest);
  return Placement{extents.front(), head.words()};
}

void Records::recycle(Scratch& scratch, Placement record) {
  if (record.first.words() < record.words) return release(scratch, record);
  heap_.recycle(scratch, record.first);
}

void Records::release(Scratch& scratch, Placement record) {
  while (record.first.words() < record.words) {
    const std::size_t link = record.first.words() - 1;
    const auto next = std::bit_cast<Extent>(node_.read(words_of(record.first)[link]));
    heap_.release(scratch, record.first);
    record = {next, record.words - link};
  }
  heap_.release(scratch, record.first);
  heap_.release_spare(scratch);
}

}  // namespace farside::kv
