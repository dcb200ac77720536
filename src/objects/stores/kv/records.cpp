#include "objects/stores/kv/records.hpp"

#include <algorithm>
#include <bit>
#include <vector>

#include "farside/detail/prefetch.hpp"

namespace farside::kv {
namespace {

constexpr std::size_t kMaxSpanWords = 2048;  // in one get of several pieces and their gaps

RecordHead head_in(RecordScratch& scratch) {
  return std::bit_cast<RecordHead>(scratch.record(1).front());
}

std::size_t words_to_read(RecordHead head, Fields fields) {
  return fields == Fields::kKey ? head.words_to_key() : head.words();
}

}  // namespace

Records::Records(Node& node, RemoteSpan<Word> memory)
    : node_(node), memory_(memory), format_(memory.size() / kGranuleWords) {}

Record Records::decode(const Word* words, Word slot, std::span<const Extent> pieces,
                       Fields fields) const {
  const std::size_t start = format_.prefix(slot).start;
  const auto head = std::bit_cast<RecordHead>(*words);
  const Word* text = words + std::max<std::size_t>(pieces.size(), 1);
  const std::string_view key(reinterpret_cast<const char*>(text), head.key_bytes);
  return {.first = Extent::between(start, start + head.first_granules),
          .pieces = pieces,
          .key = key,
          .value = {key.end(), fields == Fields::kKey ? 0 : std::size_t{head.value_bytes}}};
}

std::optional<Record> Records::read(RecordScratch& scratch, SlotRead slot_read, Fields fields) {
  const Extent prefix = format_.prefix(slot_read.seen);
  node_.read(scratch.record(words_in(prefix)), words_of(prefix));  // done before the slot is read
  if (node_.read(slot_read.slot) != slot_read.seen) return std::nullopt;
  return read_rest(scratch, slot_read, fields, words_in(prefix));
}

std::optional<Record> Records::read_rest(RecordScratch& scratch, SlotRead slot_read, Fields fields,
                                         std::size_t fetched) {
  const RecordHead head = head_in(scratch);
  if (head.first_granules * kGranuleWords < head.words()) {
    return read_pieces(scratch, slot_read, fields, fetched);
  }
  const std::size_t start = format_.prefix(slot_read.seen).start;
  if (const std::size_t words = words_to_read(head, fields); words > fetched) {
    node_.read(scratch.record(words).subspan(fetched),
               memory_.subspan(start * kGranuleWords + fetched, words - fetched));
    if (node_.read(slot_read.slot) != slot_read.seen) return std::nullopt;
  }
  return decode(scratch.record(0).data(), slot_read.seen, {}, fields);
}

/// Each round fetches the pieces that are known, and so learns of at least twice as many.
std::optional<Record> Records::read_pieces(RecordScratch& scratch, SlotRead slot_read,
                                           Fields fields, std::size_t fetched) {
  const RecordHead head = head_in(scratch);
  const std::size_t start = format_.prefix(slot_read.seen).start;
  std::vector<Extent>& pieces = scratch.pieces();
  pieces.assign(1, Extent::between(start, start + head.first_granules));
  std::size_t room = words_in(pieces.front());
  const auto knows_all = [&] { return room >= head.words() + pieces.size() - 1; };

  for (fetched = std::min(fetched, room);;) {
    while (!knows_all() && pieces.size() < fetched) {
      const Word entry = scratch.record(fetched)[pieces.size()];
      room += words_in(pieces.emplace_back(std::bit_cast<Extent>(entry)));
    }
    std::size_t wanted = pieces.size() - 1 + words_to_read(head, fields);
    if (!knows_all()) wanted = std::min(room, std::max(wanted, 8 * fetched));
    if (wanted <= fetched) return decode(scratch.record(0).data(), slot_read.seen, pieces, fields);
    fetch(scratch, fetched, scratch.record(wanted).subspan(fetched));
    if (node_.read(slot_read.slot) != slot_read.seen) return std::nullopt;
    fetched = wanted;
  }
}

/// Fills `to` with the words, from `from` on, of the record that lies in `scratch.pieces()`.
void Records::fetch(RecordScratch& scratch, std::size_t from, std::span<Word> to) {
  struct Part {
    std::size_t at;  // in the host's words
    std::span<Word> to;
  };
  std::vector<Part> parts;
  for (const Extent piece : scratch.pieces()) {
    const std::size_t skipped = std::min(from, words_in(piece));
    const std::size_t size = std::min(words_in(piece) - skipped, to.size());
    if (size != 0) parts.push_back({piece.start * kGranuleWords + skipped, to.first(size)});
    from -= skipped;
    to = to.subspan(size);
  }
  std::ranges::sort(parts, {}, &Part::at);

  for (auto part = parts.begin(); part != parts.end();) {
    const std::size_t base = part->at;
    const auto end = std::find_if(part + 1, parts.end(), [&](const Part& later) {
      return later.at + later.to.size() - base > kMaxSpanWords;
    });
    if (end == part + 1) {
      node_.read(part->to, memory_.subspan(base, part->to.size()));
      ++part;
      continue;
    }
    std::vector<Word>& span = scratch.span_of_pieces();
    span.resize(end[-1].at + end[-1].to.size() - base);
    node_.read(span, memory_.subspan(base, span.size()));
    for (; part != end; ++part)
      std::copy_n(&span[part->at - base], part->to.size(), part->to.begin());
  }
}

void Records::prefetch(Extent extent) const {
  const RemoteSpan<Word> words = words_of(extent);
  for (const std::size_t at : {0U, 8U, 15U}) {
    detail::prefetch_for_get(node_, words[std::min(at, words.size() - 1)]);
  }
}

void Records::encode(std::span<Word> to, std::string_view key, std::string_view value,
                     std::span<const Extent> extents) {
  const RecordHead head = {.key_bytes = key.size() & 0xffff,
                           .value_bytes = value.size() & 0x1ff'ffff,
                           .first_granules = extents.front().granules & 0x7f'ffff};
  to.back() = to[head.words() + extents.size() - 2] = 0;  // the padding is in two words at most
  to.front() = std::bit_cast<Word>(head);
  for (std::size_t i = 1; i < extents.size(); ++i) to[i] = std::bit_cast<Word>(extents[i]);
  char* text = reinterpret_cast<char*>(to.data() + extents.size());
  value.copy(text + key.copy(text, key.size()), value.size());
}

/// It fills the last granule, since a checksum may cover that.
void Records::write(RecordScratch& scratch, std::string_view key, std::string_view value,
                    std::span<const Extent> extents) {
  const std::size_t granules = divide_up(words_for(key, value) + extents.size() - 1, kGranuleWords);
  std::span<Word> rest = scratch.record(granules * kGranuleWords);
  encode(rest, key, value, extents);
  for (const Extent extent : extents) {
    const std::size_t size = std::min(words_in(extent), rest.size());
    node_.put(words_of(extent), rest.first(size));
    rest = rest.subspan(size);
  }
}

}  // namespace farside::kv
