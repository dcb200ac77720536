// Counts the words of some files, and prints the ten most frequent. Each node reads a part of every
// file, and adds what it finds to a KvStore.
//
//   farside run -n 4 word_count README.md docs/*.md
//
// A word is a run of ASCII letters and digits, and of bytes beyond ASCII, so UTF-8 stays whole.
// ASCII capitals count as small letters.

#include <algorithm>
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
#include <unordered_map>

namespace {

using farside::KvStore;
using farside::Word;
using Tally = std::unordered_map<std::string, Word>;

constexpr std::size_t kShown = 10;

/// Words that are too long to be keys are counted together, under a key that is no word.
constexpr const char* kTooLong = "";

bool is_in_word(int byte) { return byte >= 0x80 || std::isalnum(byte) != 0; }

/// Counts the words that start in this node's part of a file.
void count_part(const farside::Node& node, const std::string& path, Tally& tally) {
  std::error_code error;
  const Word size = std::filesystem::file_size(path, error);
  std::ifstream file;
  if (!error) file.open(path, std::ios::binary);
  if (!file.is_open()) {
    if (!error) error.assign(errno, std::generic_category());
    throw std::runtime_error("cannot read '" + path + "': " + error.message() +
                             "; name regular files that every node can read");
  }

  Word at = size * node.rank() / node.size();
  const Word end = size * (node.rank() + 1) / node.size();
  if (at > 0) {  // a word that is under way belongs to an earlier part
    file.seekg(static_cast<std::streamoff>(at - 1));
    while (at < end && is_in_word(file.get())) ++at;
  }
  for (std::string word; at < end; ++at, word.clear()) {
    for (int byte = file.get(); is_in_word(byte); byte = file.get(), ++at) {
      if (word.size() <= KvStore::kMaxKeyBytes) word += static_cast<char>(std::tolower(byte));
    }
    if (!word.empty()) ++tally[word.size() <= KvStore::kMaxKeyBytes ? word : kTooLong];
  }
  if (file.bad()) throw std::runtime_error("reading '" + path + "' failed part of the way");
}

/// Room for twice a host's share, even if no two nodes have found the same word.
farside::KvOptions options_for(farside::Node& node, farside::Barrier& barrier, const Tally& tally) {
  constexpr Word kBytesBesideWord = 48;
  constexpr Word kSpareEntries = 1 << 10;
  constexpr Word kSpareBytes = 8 << 20;
  Word own_bytes = 0;
  for (const auto& [word, count] : tally) own_bytes += word.size() + kBytesBesideWord;

  farside::Region<Word> entries(node, "entries");
  farside::Region<Word> bytes(node, "bytes");
  node.fetch_add(entries.on(0), tally.size());
  node.fetch_add(bytes.on(0), own_bytes);
  barrier.arrive_and_wait();
  return {.entries_per_host = 2 * node.read(entries.on(0)) / node.size() + kSpareEntries,
          .bytes_per_host = 2 * node.read(bytes.on(0)) / node.size() + kSpareBytes};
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

}  // namespace

int main(int argc, char** argv) {
  const std::span<char*> paths(argv + 1, argv + argc);
  return farside::run([&](farside::Node& node) {
    if (paths.empty()) throw std::runtime_error("name the files to count: word_count FILE...");
    Tally tally;
    for (const char* path : paths) count_part(node, path, tally);

    farside::Barrier barrier(node, "barrier");
    KvStore counts(node, "counts", options_for(node, barrier, tally));
    for (const auto& [word, count] : tally) add(counts, word, count);
    barrier.arrive_and_wait();
    if (node.rank() == 0) print_most_frequent(counts);
  });
}
