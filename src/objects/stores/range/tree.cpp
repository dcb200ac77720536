#include "objects/stores/range/tree.hpp"

namespace farside::range {
namespace {

/// The offset of the entry that ends at `end`, which is not 0.
std::size_t entry_before(std::string_view node, std::size_t end) {
  std::size_t at = 0;
  for (std::size_t next = 0; next < end; next += Entry(&node[next]).size()) at = next;
  return at;
}

/// The offset of the last entry whose key is not after `key`, or else of the first.
std::size_t child_for(std::string_view node, std::string_view key) {
  std::size_t at = 0;
  for (std::size_t next = 0; next < node.size() && !precedes(key, Entry(&node[next]).key());) {
    at = next;
    next += Entry(&node[next]).size();
  }
  return at;
}

bool has_one_child(std::size_t level, std::string_view node) {
  return level > 0 && !node.empty() && Entry(node.data()).size() == node.size();
}

/// The offset nearest to `target` that has `least` entries on each side, or 0 if there is none.
std::size_t cut_near(std::size_t target, std::string_view node, std::size_t least) {
  const auto distance = [&](std::size_t at) { return std::max(at, target) - std::min(at, target); };
  std::size_t best = 0;
  std::size_t count = 0;
  for (Cursor cursor(node); !cursor.is_done(); cursor.next()) ++count;
  for (std::size_t index = 0, at = 0; index + least <= count; ++index) {
    if (index == least || (index > least && distance(at) < distance(best))) best = at;
    at += Entry(&node[at]).size();
  }
  return best;
}

}  // namespace

Tree::Tree(Pages& pages, Root& root, Scratch& scratch, std::string_view key)
    : pages_(pages), root_(root), scratch_(scratch) {
  scratch.path.resize(root.height + 1);
  Link link = root.link;
  for (std::size_t level = root.height; level > 0; --level) {
    Step& inner = scratch.path[level];
    pages.load(link, inner);
    inner.at = child_for(inner.bytes, key);
    const Entry child(&inner.bytes[inner.at]);
    inner.is_at_end = inner.at + child.size() == link.size;
    link = Link::in(child);
  }
  Step& leaf = scratch.path.front();
  pages.load(link, leaf);
  Cursor cursor(leaf.bytes);
  cursor.skip_to(key);
  leaf.at = link.size - cursor.rest().size();
  leaf.is_at_end = cursor.is_done();
  if (!cursor.is_done() && cursor.entry().key() == key) found_bytes_ = cursor.entry().size();
}

Tree::~Tree() {
  if (scratch_.path.front().bytes.capacity() > kMaxBytesKept) scratch_.path.clear();
}

void Tree::apply(Entry entry) {
  std::vector<Step>& path = scratch_.path;
  path.front().bytes.replace(path.front().at, found_bytes_,
                             entry.is_tombstone() ? std::string_view() : entry.bytes());
  for (std::size_t level = 0; level < root_.height; ++level) {
    Step& node = path[level];
    Children replaced = Children::one_of(path[level + 1].bytes, path[level + 1].at);
    const std::size_t end = replaced.to;
    pages_.drop(node);
    if (node.bytes.size() < node.link.size || node.bytes.size() > pages_.room()) {
      merge_siblings(level, node.bytes, replaced);
    }
    const std::string_view links = save(level, node.bytes, node.is_at_end && replaced.to == end);
    const std::size_t size = replaced.to - replaced.from;
    if (links == std::string_view(replaced.parent).substr(replaced.from, size)) return;
    replaced.parent.replace(replaced.from, size, links);
  }
  save_root(root_.height, path.back());
}

/// Drops the node that `child` links to, and returns its bytes.
std::string Tree::take(Entry child) {
  LoadedNode node;
  pages_.load(Link::in(child), node);
  pages_.drop(node);
  return std::move(node.bytes);
}

/// A node that is about to be split counts as empty, since the piece beside the sibling may be
/// tiny.
void Tree::merge_siblings(std::size_t level, std::string& node, Children& replaced) {
  const auto should_merge = [&](Entry sibling) {
    const std::size_t size = node.size() > pages_.room() ? 0 : node.size();
    return are_worth_merging(size, Link::in(sibling).size) || has_one_child(level, node);
  };
  if (replaced.from > 0) {
    const std::size_t at = entry_before(replaced.parent, replaced.from);
    if (const Entry left(&replaced.parent[at]); should_merge(left)) {
      std::string both = take(left);
      join(level, both, node);
      node = both;
      replaced.from = at;
    }
  }
  if (replaced.to < replaced.parent.size()) {
    if (const Entry right(&replaced.parent[replaced.to]); should_merge(right)) {
      join(level, node, take(right));
      replaced.to += right.size();
    }
  }
}

/// The two children that meet in the middle become siblings, and may have to merge in turn.
void Tree::join(std::size_t level, std::string& left, std::string_view right) {
  const std::size_t middle = left.size();
  left += right;
  if (level == 0 || middle == 0 || right.empty()) return;
  const Entry first(&left[entry_before(left, middle)]);
  const Entry second(&left[middle]);
  if (!are_worth_merging(Link::in(first).size, Link::in(second).size)) return;
  Children replaced = Children::one_of(left, middle);
  std::string child = take(second);
  merge_siblings(level - 1, child, replaced);
  left.replace(replaced.from, replaced.to - replaced.from, save(level - 1, child, false));
}

/// Returns the entries for the parent, which last until the next call.
std::string_view Tree::save(std::size_t level, std::string_view node, bool is_at_end) {
  scratch_.links.clear();
  if (!node.empty()) save_pieces(level, node, is_at_end);
  return scratch_.links;
}

/// A node that grew at its end is cut there, so that ascending keys fill their pages.
void Tree::save_pieces(std::size_t level, std::string_view node, bool is_at_end) {
  const std::size_t target = is_at_end ? node.size() : node.size() / 2;
  const std::size_t cut =
      node.size() > pages_.room() ? cut_near(target, node, level > 0 ? 2 : 1) : 0;
  if (cut != 0) {
    save_pieces(level, node.substr(0, cut), false);
    save_pieces(level, node.substr(cut), false);
    return;
  }
  Link link = pages_.save(node);
  for (Cursor cursor(node); level == 0 && !cursor.is_done(); cursor.next()) {
    ++link.entries;
    link.longest_entry =
        std::max(link.longest_entry, static_cast<std::uint32_t>(cursor.entry().size()));
  }
  Entry::encode(scratch_.links, Entry(node.data()).key(), link.bytes());
}

void Tree::save_root(std::size_t level, Step& top) {
  pages_.drop(top);
  for (; !top.bytes.empty() && !has_one_child(level, top.bytes); ++level) {
    top.bytes = save(level, top.bytes, top.is_at_end);
  }
  root_ = top.bytes.empty() ? Root() : Root{Link::in(Entry(top.bytes.data())), level - 1};
}

}  // namespace farside::range
