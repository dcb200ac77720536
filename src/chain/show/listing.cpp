#include "chain/show/listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <string>

#include "chain/show/decoding.hpp"

namespace farside::chain::show {
namespace {

using wqe::Opcode;

constexpr std::size_t kMaxShownBytes = 64;

std::string printable(std::string_view name) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const std::string cut = fmt::format("{}{}", name.substr(0, kMaxShownBytes),
                                      name.size() > kMaxShownBytes ? "..." : "");
  return std::ranges::all_of(cut, is_plain) ? cut : fmt::format("{:?}", cut);
}

std::string plus(std::uint64_t bytes) { return bytes == 0 ? "" : fmt::format("+{}", bytes); }

/// Names for what requests give as numbers. A name that is not plain ASCII is quoted and escaped.
class Symbols {
 public:
  Symbols(const Compiled& compiled, const DecodedImage& decoding)
      : compiled_(compiled), decoding_(decoding) {
    std::map<std::string, std::size_t> uses;
    names_.reserve(compiled.debug.symbols.size());
    for (const DebugInfo::Symbol& symbol : compiled.debug.symbols) {
      const std::string name = printable(symbol.name);
      const std::size_t earlier = uses[name]++;
      names_.push_back(earlier == 0 ? name : fmt::format("{}#{}", name, earlier));
    }
  }

  [[nodiscard]] std::string queue(std::uint32_t number) const {
    const std::vector<std::string>& labels = compiled_.debug.queues;
    std::string name =
        number < labels.size() ? printable(labels[number]) : fmt::format("q{}", number);
    std::erase(name, ' ');
    return name;
  }

  /// "entry.3".
  [[nodiscard]] std::string request(const DecodedRequest& decoded) const {
    return fmt::format("{}.{}", queue(decoded.queue), decoded.entry);
  }

  /// "table[16]", "count", "count+4" or "entry.3.address". If the address `varies`, "table[?]".
  [[nodiscard]] std::string place(wqe::Remote place, bool varies) const {
    const Image& image = compiled_.image;
    const std::string address = varies ? "?" : std::to_string(place.address);
    if (place.key >= image.keys.size()) return fmt::format("key{}[{}]", place.key, address);
    const Image::Key& key = image.keys[place.key];
    if (key.slot) return fmt::format("{}[{}]", printable(image.slots.at(*key.slot).name), address);
    return varies ? private_place(key.offset) + "[?]" : private_place(key.offset + place.address);
  }

 private:
  [[nodiscard]] std::string private_place(std::uint64_t offset) const {
    if (const auto position = decoding_.request_byte_at(offset)) {
      const DecodedRequest& decoded = decoding_.requests()[position->request];
      if (position->at == 0) return request(decoded);
      const std::string field = field_at(decoded, position->at);
      std::size_t start = position->at;
      while (start > 0 && field_at(decoded, start - 1) == field) --start;
      return fmt::format("{}.{}{}", request(decoded), field, plus(position->at - start));
    }
    const std::vector<DebugInfo::Symbol>& symbols = compiled_.debug.symbols;
    auto symbol = std::ranges::upper_bound(symbols, offset, {}, &DebugInfo::Symbol::offset);
    if (symbol != symbols.begin()) {
      --symbol;
      const std::uint64_t within = offset - symbol->offset;
      if (within < symbol->size) return names_[symbol - symbols.begin()] + plus(within);
    }
    return fmt::format("@{}", offset);
  }

  const Compiled& compiled_;
  const DecodedImage& decoding_;
  std::vector<std::string> names_;  ///< Of the symbols. Repeated names are numbered.
};

/// "lookup.cpp:12", or empty if no statement asked for the request.
std::string source_of(const DecodedRequest& decoded) {
  if (decoded.note == nullptr || decoded.note->where.line() == 0) return {};
  const std::string_view path = decoded.note->where.file_name();
  return fmt::format("{}:{}", printable(path.substr(path.rfind('/') + 1)),
                     decoded.note->where.line());
}

/// Puts one request into words. A field that some request edits reads "?".
class RequestFormatter {
 public:
  RequestFormatter(const DecodedImage& decoding, const Symbols& symbols, std::size_t index)
      : decoding_(decoding),
        symbols_(symbols),
        index_(index),
        decoded_(decoding.requests()[index]) {}

  [[nodiscard]] std::string opcode() const {
    if (decoded_.is_receive) return "RECV";
    if (!decoded_.request) return "INVALID";
    return fmt::format("{}{}{}", decoded_.is_guarded ? "NOP|" : "",
                       wqe::name(decoded_.request->opcode),
                       decoded_.request->is_signalled ? "!" : "");
  }

  [[nodiscard]] std::vector<std::string> operands() const {
    if (!decoded_.request) return {hex(std::span(decoded_.bytes).first(sizeof(Word)))};
    if (decoded_.is_receive) return places("-> ", "");
    const wqe::Request& request = *decoded_.request;
    switch (request.opcode) {
      case Opcode::kNop:
        return {};
      case Opcode::kSend:
        return places("", "");
      case Opcode::kWrite:
        return places("", " -> " + remote());
      case Opcode::kRead:
        return places(remote() + " -> ", "");
      case Opcode::kAdd:
        return {fmt::format("{} += {}", remote(), word(wqe::kOperandAt, request.operand))};
      case Opcode::kCompareSwap:
        return {fmt::format("{}: {} becomes {}", remote(), word(wqe::kCompareAt, request.compare),
                            word(wqe::kOperandAt, request.operand))};
      case Opcode::kWait:
        return {fmt::format("cq{} reaches {}", request.number, target_index())};
      default:
        return {fmt::format("{} up to {}", symbols_.queue(request.number), target_index())};
    }
  }

 private:
  static std::string hex(std::span<const std::byte> bytes) {
    constexpr std::size_t kMost = 16;
    std::string text = "x'";
    for (const std::byte byte : bytes.first(std::min(bytes.size(), kMost))) {
      text += fmt::format("{:02x}", std::to_integer<unsigned>(byte));
    }
    return text + (bytes.size() > kMost ? "...'" : "'");
  }

  [[nodiscard]] bool is_edited(std::size_t at, std::size_t size) const {
    return decoding_.is_edited({index_, at}, size);
  }

  [[nodiscard]] std::string word(std::size_t at, Word value) const {
    if (is_edited(at, sizeof(Word))) return "?";
    return value < 4096 ? std::to_string(value) : fmt::format("{:#x}", value);
  }

  /// The index in the first lap, followed by "?" if it is edited for later laps.
  [[nodiscard]] std::string target_index() const {
    return fmt::format("{}{}", decoded_.request->index,
                       is_edited(wqe::kTargetIndexAt, 4) ? "?" : "");
  }

  [[nodiscard]] std::string remote() const {
    return symbols_.place(decoded_.request->remote, is_edited(wqe::kRemoteAddressAt, sizeof(Word)));
  }

  /// How many segments from `first` take one byte each, at falling addresses.
  [[nodiscard]] std::size_t reversal_at(std::size_t first) const {
    const std::vector<wqe::Data>& data = decoded_.request->data;
    std::size_t count = 0;
    while (first + count < data.size() &&
           data[first + count] == wqe::Data{data[first].key, data[first].address - count, 1} &&
           !is_edited(segment(first + count), wqe::kSegmentSize)) {
      ++count;
    }
    return count;
  }

  [[nodiscard]] std::size_t segment(std::size_t number) const {
    return data_start(decoded_) + number * wqe::kSegmentSize;
  }

  [[nodiscard]] std::vector<std::string> places(const std::string& before,
                                                const std::string& after) const {
    const wqe::Request& request = *decoded_.request;
    std::vector<std::string> parts;
    for (std::size_t next = 0; next < request.data.size(); ++next) {
      if (const std::size_t reversed = reversal_at(next); reversed > 1) {
        next += reversed - 1;
        const wqe::Remote lowest = {request.data[next].key, request.data[next].address};
        parts.push_back(fmt::format("reversed({}:{})", symbols_.place(lowest, false), reversed));
        continue;
      }
      const wqe::Data& data = request.data[next];
      const bool moves = is_edited(segment(next) + wqe::kDataAddressAt, sizeof(Word));
      const bool grows = is_edited(segment(next) + wqe::kDataLengthAt, sizeof(data.length));
      parts.push_back(fmt::format("{}:{}", symbols_.place({data.key, data.address}, moves),
                                  grows ? "?" : std::to_string(data.length)));
    }
    if (!request.inline_bytes.empty()) {
      const std::size_t size = request.inline_bytes.size();
      const bool varies = is_edited(segment(request.data.size()) + wqe::kInlineBytesAt, size);
      parts.push_back(varies ? fmt::format("?:{}", size) : hex(request.inline_bytes));
    }
    if (parts.empty()) parts.emplace_back("nothing");
    parts.front().insert(0, before);
    parts.back() += after;
    return parts;
  }

  const DecodedImage& decoding_;
  const Symbols& symbols_;
  std::size_t index_;
  const DecodedRequest& decoded_;
};

std::string heading(const Image::Queue& queue, const std::string& name) {
  return fmt::format("{}: {}{} queue of {}, completes to cq{}, enabled from {} to {}", name,
                     queue.is_managed ? "managed " : "",
                     queue.kind == Image::QueueKind::kSend ? "send" : "receive", queue.size,
                     queue.completion_queue, queue.first, queue.enabled);
}

void add_edit(Listing::Line& line, const Edit& edit, const DecodedRequest& target) {
  auto known = std::ranges::find(line.edits, edit.target, &Listing::Edit::target);
  if (known == line.edits.end()) known = line.edits.insert(known, {edit.target, {}});
  for (std::size_t at = edit.first; at <= edit.last; ++at) {
    const std::string field = field_at(target, at);
    if (std::ranges::count(known->fields, field) == 0) known->fields.push_back(field);
  }
}

}  // namespace

std::vector<std::string> in_rows(const std::vector<std::string>& items) {
  std::vector<std::string> rows;
  for (const std::string& item : items) {
    if (!rows.empty()) rows.back() += ',';
    if (rows.empty() || rows.back().size() + item.size() >= kRowWidth) {
      rows.push_back(item);
    } else {
      rows.back() += ' ' + item;
    }
  }
  return rows;
}

Listing listing_of(const Compiled& compiled) {
  const DecodedImage decoding(compiled);
  const Symbols symbols(compiled, decoding);
  Listing listing;
  for (std::uint32_t queue = 0; queue < compiled.image.queues.size(); ++queue) {
    listing.queues.push_back(heading(compiled.image.queues[queue], symbols.queue(queue)));
  }
  for (const DecodedRequest& decoded : decoding.requests()) {
    const RequestFormatter formatter(decoding, symbols, listing.lines.size());
    Listing::Line line = {.queue = decoded.queue,
                          .name = symbols.request(decoded),
                          .opcode = formatter.opcode(),
                          .operands = in_rows(formatter.operands()),
                          .source = source_of(decoded),
                          .is_guarded = decoded.is_guarded};
    if (decoded.is(Opcode::kEnable) || decoded.is(Opcode::kEnableReceive)) {
      line.enables = decoded.request->number;
    }
    listing.lines.push_back(std::move(line));
  }
  for (const Edit& edit : decoding.edits()) {
    add_edit(listing.lines[edit.editor], edit, decoding.requests()[edit.target]);
  }
  return listing;
}

}  // namespace farside::chain::show
