#include "check/native/sites.hpp"

#include <fmt/core.h>

#include "check/native/memory.hpp"

namespace farside::checker {
namespace {

std::uint64_t hash_of(Where where) {
  return mix(reinterpret_cast<std::uintptr_t>(where.file_name()),
             std::uint64_t{where.line()} << 32 | where.column());
}

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

}  // namespace

bool is_in_library(Where where) {
  const std::string_view here = Where::current().file_name();
  const std::string_view sources = here.substr(0, here.rfind("check/native/"));
  const std::string_view file = where.file_name();
  return file.starts_with(sources) || contains(file, "include/farside/");
}

std::string place_text(Where where) {
  if (where.line() == 0) return "the start of the thread";
  const std::string_view file = where.file_name();
  if (!contains(file, "/c++/")) return fmt::format("{}:{}", file, where.line());
  const std::string_view header = file.substr(file.rfind('/'));
  return contains(header, "mutex") || contains(header, "lock") ? "a lock guard"
                                                               : "the standard library";
}

std::uint32_t Sites::current(Where where) {
  const Call* call = outermost(Call::current());
  const std::uint64_t hash =
      call == nullptr ? hash_of(where) : mix(hash_of(where), hash_of(call->where()));
  Recent& recent = recent_[hash % recent_.size()];
  if (recent.hash != hash || recent.site == model::kNone)
    recent = {hash, number(hash, where, call)};
  return recent.site;
}

[[gnu::noinline]] std::uint32_t Sites::number(std::uint64_t hash, Where where, const Call* call) {
  const auto [entry, is_new] =
      numbers_.try_emplace(hash, static_cast<std::uint32_t>(sites_.size()));
  if (is_new)
    sites_.push_back({hash, where, call == nullptr ? std::nullopt : std::optional(call->where())});
  return entry->second;
}

std::string Sites::line(std::uint32_t site) const {
  return place_text(sites_[site].caller.value_or(sites_[site].where));
}

std::string Sites::lines(std::uint32_t site) const {
  const std::string inner = place_text(sites_[site].where);
  return sites_[site].caller ? fmt::format("{} (called from {})", inner, line(site)) : inner;
}

}  // namespace farside::checker
