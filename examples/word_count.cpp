// Counts the words of some files, and prints the ten most frequent. Each node reads a part of every
// file, and adds what it finds to a KvStore.
//
//   farside run -n 4 word_count README.md docs/*.md
//   farside check -n 2 word_count small     (no files: every node has found the same word once)
//
// A word is a run of ASCII letters and digits, and of bytes beyond ASCII, so UTF-8 stays whole.
// Typographic quotes, dashes and spaces end one too. ASCII capitals count as small letters.

#include <algorithm>
#include <array>
#include <cctype>
#include <farside/farside.hpp>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <optional>
#include <set>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <unordered_map>

namespace {

using farside::KvStore;
using farside::Word;
using Tally = std::unordered_map<std::string, Word>;

constexpr std::size_t kShown = 10;

/// Words that are too long to be keys are counted together, under a key that is no word.
constexpr const char* kTooLong = "";

bool is_in_word(int byte) { return byte >= 0x80 || std::isalnum(byte) != 0; }

/// Counts the words of a run of such bytes.
void count_run(std::string_view run, Tally& tally) {
  static constexpr auto kGaps = std::to_array<std::string_view>(
      {"\u00a0", "\u202f", "‘", "’", "“", "”", "„", "«", "»", "–", "—", "…"});
  const auto count = [&](std::string_view word) {
    if (!word.empty()) ++tally[std::string(word.size() <= KvStore::kMaxKeyBytes ? word : kTooLong)];
  };
  for (std::size_t at = 0; at < run.size();) {
    const auto* gap = std::ranges::find_if(
        kGaps, [&](std::string_view bytes) { return run.substr(at).starts_with(bytes); });
    if (gap == kGaps.end()) {
      ++at;
      continue;
    }
    count(run.substr(0, at));
    run.remove_prefix(at + gap->size());
    at = 0;
  }
  count(run);
}

[[noreturn]] void refuse(const std::string& path, const std::string& cause) {
  throw std::runtime_error("cannot read '" + path + "': " + cause +
                           "; name regular files in UTF-8 that every node can read");
}

/// Moves past a byte order mark, and returns its length.
Word skip_mark(std::ifstream& file, const std::string& path) {
  std::string start(3, '\0');
  file.read(start.data(), 3);
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff")) refuse(path, "it is UTF-16");
  if (start == "\xef\xbb\xbf") return start.size();
  file.clear();
  file.seekg(0);
  return 0;
}

/// Counts the words that start in this node's part of a file.
void count_part(const farside::Node& node, const std::string& path, Tally& tally) {
  std::error_code error;
  const Word size = std::filesystem::file_size(path, error);
  if (error) refuse(path, error.message());
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse(path, std::generic_category().message(errno));
  if (size == 0 && file.peek() != EOF) refuse(path, "it does not tell its size");

  const Word first = skip_mark(file, path);
  Word at = first + (size - first) * node.rank() / node.size();
  const Word end = first + (size - first) * (node.rank() + 1) / node.size();
  if (at > first) {  // a word that is under way belongs to an earlier part
    file.seekg(static_cast<std::streamoff>(at - 1));
    while (at < end && is_in_word(file.get())) ++at;
  }
  for (std::string run; at < end; ++at, run.clear()) {
    for (int byte = file.get(); is_in_word(byte); byte = file.get(), ++at) {
      run += static_cast<char>(std::tolower(byte));
    }
    count_run(run, tally);
  }
  if (file.bad()) throw std::runtime_error("reading '" + path + "' failed part of the way");
}

/// Room for twice a host's share, even if no two nodes have found the same word.
farside::KvOptions options_for(farside::Node& node, const Tally& tally) {
  constexpr Word kBytesBesideWord = 48;
  constexpr Word kSpareEntries = 1 << 10;
  constexpr Word kSpareBytes = 8 << 20;
  Word own_bytes = 0;
  for (const auto& [word, count] : tally) own_bytes += word.size() + kBytesBesideWord;

  farside::Group group(node, "group");
  const Word entries = group.all_reduce(tally.size(), farside::Sum());
  const Word bytes = group.all_reduce(own_bytes, farside::Sum());
  return {.entries_per_host = 2 * entries / node.size() + kSpareEntries,
          .bytes_per_host = 2 * bytes / node.size() + kSpareBytes};
}

/// Tries again if another node changes the count meanwhile.
void add(KvStore& counts, const std::string& word, Word more) {
  for (bool added = false; !added;) {
    const std::optional<std::string> old = counts.get(word);
    added = old ? counts.compare_and_set(word, *old, std::to_string(std::stoull(*old) + more))
                : counts.insert(word, std::to_string(more));
  }
}

void print_most_frequent(KvStore& counts) {
  std::set<std::pair<long long, std::string>> best;  // counts are negated, so the highest is first
  long long total = 0;
  long long different = 0;
  counts.for_each([&](std::string_view word, std::string_view digits) {
    if (word == kTooLong) return;
    const long long count = std::stoll(std::string(digits));
    total += count;
    ++different;
    best.emplace(-count, word);
    if (best.size() > kShown) best.erase(std::prev(best.end()));
  });
  for (const auto& [negated, word] : best) std::cout << -negated << '\t' << word << '\n';
  std::cout << total << " words, " << different << " different\n";
  if (const std::optional<std::string> count = counts.get(kTooLong)) {
    std::cout << *count << " left out for having over " << KvStore::kMaxKeyBytes << " bytes\n";
  }
}

/// Returns once all nodes have added theirs.
void add_tally(farside::Node& node, KvStore& counts, const Tally& tally) {
  farside::Barrier barrier(node, "barrier");
  for (const auto& [word, count] : tally) add(counts, word, count);
  barrier.arrive_and_wait();
}

void count_files(farside::Node& node, std::span<char*> paths) {
  if (paths.empty()) throw std::runtime_error("name the files to count: word_count FILE...");
  Tally tally;
  for (const char* path : paths) count_part(node, path, tally);

  KvStore counts(node, "counts", options_for(node, tally));
  add_tally(node, counts, tally);
  if (node.rank() == 0) print_most_frequent(counts);
}

void count_one_word(farside::Node& node) {
  KvStore counts(node, "counts", {.entries_per_host = 4, .bytes_per_host = 4096});
  add_tally(node, counts, {{"rose", 1}});
  if (node.rank() != 0) return;
  farside::expect(counts.get("rose") == std::to_string(node.size()), "no count is lost");
  print_most_frequent(counts);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == "small") return farside::run(count_one_word);
  return farside::run([&](farside::Node& node) { count_files(node, {argv + 1, argv + argc}); });
}
