#include "chain/show/symbols.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace farside::chain::show {
namespace {

constexpr std::size_t kMaxShownBytes = 64;

std::string shown(std::string_view name) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const std::string cut = fmt::format("{}{}", name.substr(0, kMaxShownBytes),
                                      name.size() > kMaxShownBytes ? "..." : "");
  return std::ranges::all_of(cut, is_plain) ? cut : fmt::format("{:?}", cut);
}

std::string plus(std::uint64_t bytes) { return bytes == 0 ? "" : fmt::format("+{}", bytes); }

}  // namespace

Symbols::Symbols(const Compiled& compiled, const Decoding& decoding)
    : compiled_(compiled), decoding_(decoding) {
  std::map<std::string, std::size_t> uses;
  names_.reserve(compiled.notes.symbols.size());
  for (const Notes::Symbol& symbol : compiled.notes.symbols) {
    const std::string name = shown(symbol.name);
    const std::size_t earlier = uses[name]++;
    names_.push_back(earlier == 0 ? name : fmt::format("{}#{}", name, earlier));
  }
}

std::string Symbols::queue(std::uint32_t number) const {
  const std::vector<std::string>& labels = compiled_.notes.queues;
  std::string name = number < labels.size() ? shown(labels[number]) : fmt::format("q{}", number);
  std::erase(name, ' ');
  return name;
}

std::string Symbols::request(const Posted& posted) const {
  return fmt::format("{}.{}", queue(posted.queue), posted.entry);
}

std::string Symbols::place(wqe::Remote place, bool varies) const {
  const Image& image = compiled_.image;
  const std::string address = varies ? "?" : std::to_string(place.address);
  if (place.key >= image.keys.size()) return fmt::format("key{}[{}]", place.key, address);
  const Image::Key& key = image.keys[place.key];
  if (key.slot) return fmt::format("{}[{}]", shown(image.slots.at(*key.slot).name), address);
  return varies ? private_place(key.offset) + "[?]" : private_place(key.offset + place.address);
}

std::string Symbols::private_place(std::uint64_t offset) const {
  if (const std::optional<Decoding::Spot> spot = decoding_.spot_at(offset)) {
    const Posted& posted = decoding_.requests()[spot->request];
    if (spot->at == 0) return request(posted);
    const std::string field = field_at(posted, spot->at);
    std::size_t start = spot->at;
    while (start > 0 && field_at(posted, start - 1) == field) --start;
    return fmt::format("{}.{}{}", request(posted), field, plus(spot->at - start));
  }
  const std::vector<Notes::Symbol>& symbols = compiled_.notes.symbols;
  auto symbol = std::ranges::upper_bound(symbols, offset, {}, &Notes::Symbol::offset);
  if (symbol != symbols.begin()) {
    --symbol;
    const std::uint64_t within = offset - symbol->offset;
    if (within < symbol->size) return names_[symbol - symbols.begin()] + plus(within);
  }
  return fmt::format("@{}", offset);
}

std::string source_of(const Posted& posted) {
  if (posted.note == nullptr || posted.note->where.line() == 0) return {};
  const std::string_view path = posted.note->where.file_name();
  return fmt::format("{}:{}", shown(path.substr(path.rfind('/') + 1)), posted.note->where.line());
}

}  // namespace farside::chain::show
