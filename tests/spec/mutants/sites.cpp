#include "spec/mutants/sites.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

namespace farside::testing {
namespace {

using checker::Ordering;

constexpr std::size_t kNowhere = std::string_view::npos;
constexpr std::array<std::string_view, 2> kFolders = {"include/farside/objects/", "src/objects/"};

constexpr std::array<std::pair<std::string_view, Ordering>, 15> kSpellings = {{
    {".memory_fence(", Ordering::kMemoryFence},
    {".remote_fence(", Ordering::kRemoteFence},
    {".global_fence(", Ordering::kGlobalFence},
    {"::fence_live_peers(", Ordering::kGlobalFence},
    {".flush(", Ordering::kFlush},
    {".wait(", Ordering::kWait},
    {".wait_until(", Ordering::kWait},
    {".wait_any(", Ordering::kWait},
    {".await(", Ordering::kAwait},
    {".await_until(", Ordering::kAwait},
    {".await_write(", Ordering::kAwait},
    {".await_write_until(", Ordering::kAwait},
    {".await_trigger(", Ordering::kAwait},
    {" await_version(", Ordering::kAwait},
    {" await_turn(", Ordering::kAwait},
}};

/// `text` up to the parenthesis that closes its first.
std::string_view whole_call(std::string_view text) {
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '(') ++depth;
    if (text[at] == ')' && --depth == 0) return text.substr(0, at);
  }
  return text;
}

/// The class that a line opens, or whose method it begins to define; or nothing.
std::string_view owner_named_in(std::string_view line) {
  if (line.starts_with("class ") && line.ends_with('{'))
    return line.substr(6, line.find(' ', 6) - 6);
  const std::size_t open = line.find('(');
  if (line.starts_with(' ') || open == kNowhere) return {};
  const std::string_view name = line.substr(0, open).substr(line.rfind(' ', open) + 1);
  return name.find("::") == kNowhere ? std::string_view() : name.substr(0, name.find("::"));
}

}  // namespace

std::vector<Site> sites_in(const std::string& file, const std::string& text) {
  std::vector<Site> sites;
  std::string owner;
  MutantResult marked = MutantResult::kRefuted;
  std::uint32_t number = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const std::string_view line = rest.substr(0, rest.find('\n'));
    const std::string_view code = line.substr(0, line.find("//"));
    ++number;
    if (const std::string_view named = owner_named_in(code); !named.empty()) owner = named;
    if (line.find("// No case needs it: ") != kNowhere) marked = MutantResult::kUnneeded;
    if (line.find("// No case reaches it: ") != kNowhere) marked = MutantResult::kUnreached;
    for (const auto& [spelling, call] : kSpellings) {
      const std::size_t start = code.find(spelling);
      if (start == kNowhere) continue;
      const std::string_view made = whole_call(rest.substr(start));
      if (made.ends_with("where") || made.ends_with("where = Where::current()")) continue;
      const auto breaks = static_cast<std::uint32_t>(std::ranges::count(made, '\n'));
      sites.push_back({file, number, number + breaks, call, owner, marked});
    }
    if (code.find_first_not_of(' ') != kNowhere) marked = MutantResult::kRefuted;
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  return sites;
}

const std::vector<Site>& shipped_sites() {
  static const std::vector<Site> sites = [] {
    const std::filesystem::path root = FARSIDE_SOURCE_DIR;
    std::set<std::filesystem::path> files;
    for (const std::string_view folder : kFolders) {
      for (const auto& entry : std::filesystem::recursive_directory_iterator(root / folder)) {
        if (entry.is_regular_file()) files.insert(entry.path());
      }
    }
    std::vector<Site> all;
    for (const std::filesystem::path& path : files) {
      std::ostringstream text;
      text << std::ifstream(path).rdbuf();
      std::ranges::move(sites_in(path.lexically_relative(root), text.str()),
                        std::back_inserter(all));
    }
    return all;
  }();
  return sites;
}

bool Site::is(Ordering made, Where where) const {
  return made == call && where.line() >= first_line && where.line() <= last_line &&
         std::string_view(where.file_name()).ends_with(file);
}

bool is_in_objects(Where where) {
  const std::string_view file = where.file_name();
  return std::ranges::any_of(kFolders, [&](auto folder) { return file.find(folder) != kNowhere; });
}

std::ostream& operator<<(std::ostream& out, const Site& site) {
  return out << site.file << ':' << site.first_line;
}

std::ostream& operator<<(std::ostream& out, MutantResult result) {
  constexpr std::array kNames = {"refuted", "no case needs it", "no case reaches it"};
  return out << kNames.at(static_cast<std::size_t>(result));
}

}  // namespace farside::testing
