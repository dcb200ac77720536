// A group posts the next get of each of its searches in one Batch. When a search ends, one for a
// further key takes its place, so the few that need more gets cost no round trips of their own.

#include "objects/stores/kv/searches.hpp"

#include <algorithm>

#include "farside/detail/prefetch.hpp"

namespace farside::kv {
namespace {

using Member = SearchGroup::Member;

constexpr std::size_t kGroupSize = 256;
constexpr std::size_t kLineWords = 8;

void reset(SearchGroup& group, std::size_t size) {
  if (group.members.size() < size) group.members.resize(size);
  group.active.clear();
  group.idle.resize(size);
  for (std::size_t i = 0; i < size; ++i) group.idle[i] = &group.members[size - 1 - i];
}

void post_gets(Node& node, SearchGroup& group) {
  std::size_t words = 0;
  for (const Member* member : group.active) {
    const RemoteSpan<Word> from = member->search.next().from;
    words += from.size();
    for (std::size_t at = 0; at < from.size(); at += kLineWords) {
      detail::prefetch_for_get(node, from[at]);
    }
  }
  const LocalSpan<Word> results = group.results.take(node, words);
  group.work = {};
  words = 0;
  for (Member* member : group.active) {
    const RemoteSpan<Word> from = member->search.next().from;
    member->result = results.subspan(words, from.size());
    group.work |= node.get(member->result, from);
    words += from.size();
  }
}

void advance(Node& node, SearchGroup& group, RecordScratch& scratch, const SearchVisitor& visit) {
  node.wait(group.work);  // or the results are loaded before they land
  std::erase_if(group.active, [&](Member* member) {
    member->result.load(member->search.next().to);
    if (!member->search.advance(scratch)) return false;
    visit(member->number, member->search);
    group.idle.push_back(member);
    return true;
  });
}

}  // namespace

void search_many(Node& node, std::span<Shard> shards, Scratch& scratch, std::span<const Key> keys,
                 Goal goal, const SearchVisitor& visit) {
  auto& [first, second] = scratch.groups;
  reset(first, std::min(keys.size(), kGroupSize));
  reset(second, std::min(keys.size() - first.idle.size(), kGroupSize));
  std::size_t next = 0;
  do {
    for (SearchGroup& group : scratch.groups) {
      if (group.active.empty() && next == keys.size()) continue;
      const Batch batch(node);
      if (!group.active.empty()) advance(node, group, scratch.records, visit);
      for (; next < keys.size() && !group.idle.empty(); ++next, group.idle.pop_back()) {
        Member& member = *group.active.emplace_back(group.idle.back());
        Shard& shard = shards[keys[next].shard];
        member.number = next;
        member.search.start(shard.index(), shard.records(), keys[next], goal);
      }
      if (!group.active.empty()) post_gets(node, group);
    }
  } while (!first.active.empty() || !second.active.empty());
}

}  // namespace farside::kv
