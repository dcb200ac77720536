#include "objects/stores/range/pages.hpp"

#include <utility>

namespace farside::range {

bool Pages::can_write() {
  if (state_.highest <= memory_.budget.before_write) return true;
  release_versions();
  std::size_t most_in_use = std::size_t{state_.tree_pages} + state_.current.tree_pages;
  for (std::size_t index = 0; index < state_.old_versions; ++index) {
    most_in_use += old_[index].load().tree_pages;
  }
  return most_in_use <= memory_.budget.before_write;
}

void Pages::load(const Link& link, LoadedNode& into) const {
  into.link = link;
  into.bytes.resize(link.size);
  into.pages.clear();
  const auto copy = [&](PageNumber page, std::span<std::byte> to) {
    memory_.contents(page, to.size()).load(to);
    into.pages.push_back(page);
  };
  for (std::size_t round = 0; memory_.format.read_round(link, round, into.bytes.data(), copy);) {
    ++round;
  }
}

Link Pages::save(std::string_view node) {
  const auto size = static_cast<std::uint32_t>(node.size());
  std::string folded;
  while (node.size() > room()) {
    std::string shorter(node.substr(0, node.size() % room()));
    for (std::size_t at = shorter.size(); at < node.size(); at += room()) {
      const PageNumber page = save_page(node.substr(at, room()));
      shorter.append(reinterpret_cast<const char*>(&page), sizeof page);
    }
    node = folded = std::move(shorter);
  }
  return {.birth = next_version(), .page = save_page(node), .size = size};
}

/// It stores whole words, since a part of one may take a locked instruction.
PageNumber Pages::save_page(std::string_view contents) {
  const PageNumber page = allocate();
  ++state_.tree_pages;
  const LocalSpan<std::byte> to = memory_.contents(page, words_for(contents.size()) * sizeof(Word));
  const std::size_t whole = contents.size() / sizeof(Word) * sizeof(Word);
  to.store(std::as_bytes(std::span(contents).first(whole)));
  if (whole < contents.size()) {
    Word last = 0;
    std::memcpy(&last, &contents[whole], contents.size() - whole);
    to.as<Word>()[whole / sizeof(Word)].store(last);
  }
  return page;
}

/// A long list of candidates that are still in use must not delay one write, so after a few of them
/// it takes a new page, as long as those are plenty.
PageNumber Pages::allocate() {
  constexpr std::size_t kFew = 8;
  const bool has_plenty = state_.highest < memory_.budget.before_write;
  for (std::size_t tried = 0; state_.candidates != 0 && (tried < kFew || !has_plenty); ++tried) {
    const PageHeader life = header(state_.candidates).load();
    const PageNumber page = std::exchange(state_.candidates, static_cast<PageNumber>(life.next));
    if (!keep_if_in_use(page, life)) return page;
  }
  return ++state_.highest;
}

bool Pages::keep_if_in_use(PageNumber page, const PageHeader& life) {
  for (std::size_t index = 0; life.birth < life.death && index < state_.old_versions; ++index) {
    Version version = old_[index].load();
    if (version.number < life.birth || version.number >= life.death) continue;
    add(version, page, life.birth, life.death);
    old_[index].store(version);
    return true;
  }
  return false;
}

void Pages::drop(const LoadedNode& node) {
  for (const PageNumber page : node.pages) {
    --state_.tree_pages;
    if (node.link.birth == next_version()) {
      header(page).store({0, 0, std::exchange(state_.candidates, page)});
    } else {
      add(state_.current, page, node.link.birth, next_version());
    }
  }
}

void Pages::add(Version& version, PageNumber page, Word birth, Word death) {
  if (version.first == 0) version.last = page;
  header(page).store({birth, death, std::exchange(version.first, page)});
}

void Pages::start_version() {
  old_[state_.old_versions++].store(state_.current);
  state_.current = {.number = next_version(), .tree_pages = state_.tree_pages};
  release_versions();
}

void Pages::release_versions() {
  std::uint32_t kept = 0;
  for (std::size_t index = 0; index < state_.old_versions; ++index) {
    const Version version = old_[index].load();
    if (memory_.rome.is_in_use(version.number)) {
      old_[kept++].store(version);
    } else if (version.first != 0) {
      header(version.last).member(&PageHeader::next).store(state_.candidates);
      state_.candidates = version.first;
    }
  }
  state_.old_versions = kept;
}

}  // namespace farside::range
