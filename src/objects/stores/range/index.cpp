#include "objects/stores/range/index.hpp"

#include <algorithm>

namespace farside::range {

std::size_t Index::Inner::child_for(std::string_view key) const {
  const auto after = std::partition_point(entries.begin() + 1, entries.end(),
                                          [&](Entry entry) { return !precedes(key, entry.key()); });
  return static_cast<std::size_t>(after - entries.begin()) - 1;
}

void Index::start_version(RomePin& pin) {
  std::string base(format_.base_bytes(), '\0');
  fetcher_.base(pin, writable(base.data(), base.size()));
  const auto root = unaligned<Root>(base.data());
  if (root.height != root_.height) top_.reset();
  root_ = root;
  if (format_.is_in_base(root))
    replace(top_, root.link, root.height, base.substr(sizeof root, root.link.size));
}

Index::Inner& Index::follow(const Link& link, std::size_t level, std::unique_ptr<Inner>& copy) {
  if (copy && copy->link == link) return *copy;
  std::string bytes(link.size, '\0');
  fetcher_.nodes({&link, 1}, bytes.data());
  replace(copy, link, level, std::move(bytes));
  return *copy;
}

/// The new node inherits the old one's children by their keys, since most of those have not
/// changed.
void Index::replace(std::unique_ptr<Inner>& copy, const Link& link, std::size_t level,
                    std::string bytes) {
  auto fresh = std::make_unique<Inner>();
  fresh->link = link;
  fresh->bytes = std::move(bytes);
  for (Cursor cursor(fresh->bytes); !cursor.is_done(); cursor.next()) {
    const Entry child = fresh->entries.emplace_back(cursor.entry());
    if (level == 1) continue;
    fresh->children.push_back(copy ? std::move(copy->children[copy->child_for(child.key())])
                                   : nullptr);
  }
  copy = std::move(fresh);
}

}  // namespace farside::range
