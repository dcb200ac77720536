#include "objects/stores/kv/router.hpp"

#include <algorithm>
#include <charconv>

namespace farside::kv {
namespace {

/// Any bytes are a key, so one that names no node of the job is nobody's.
std::optional<Rank> owner_of(std::string_view key, Rank size) {
  if (!key.starts_with('@')) return std::nullopt;
  const char* end = key.data() + key.size();
  unsigned owner = 0;
  const auto [rest, error] = std::from_chars(key.data() + 1, end, owner);
  if (error != std::errc() || rest == end || *rest != '/') return std::nullopt;
  if (std::cmp_greater_equal(owner, size)) return std::nullopt;
  return static_cast<Rank>(owner);
}

}  // namespace

std::string Router::key_for(Rank owner, std::string_view name) {
  std::string key(1, '@');
  key.append(std::to_string(owner)).append(1, '/').append(name);
  return key;
}

std::size_t Router::follow(const Topology& topology, std::string_view key, Word bits) const {
  const std::optional<Rank> owner = owner_of(key, topology.size());
  if (!owner) return spread(bits);
  const Rank host = topology.place(*owner, bits);
  return static_cast<std::size_t>(std::ranges::lower_bound(hosts_, host) - hosts_.begin());
}

}  // namespace farside::kv
