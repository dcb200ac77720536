// `cases NAME [ARG...]`: the programs that the tests of `farside check` check.

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <farside/farside.hpp>
#include <fstream>
#include <iostream>
#include <map>
#include <memory>
#include <mutex>

namespace {

using farside::Node;
using farside::run;
using farside::Word;

/// Rank 1 may look before or after rank 0's put lands.
Word glimpse(Node& node) {
  farside::Region<Word> x(node, "x");
  if (node.rank() != 0) return x.local().load();
  node.put(x.on(1), 1);
  return 0;
}

void racy(Node& node) {
  std::puts("{on stdout");
  std::fputs("on stderr\n", stderr);
  const Word seen = glimpse(node);
  if (node.rank() == 1) farside::observe("seen", seen);
}

void wrong(Node& node) {
  std::puts("on stdout");
  farside::expect(glimpse(node) == 0, "too early");
}

void overwrite(Node& node) {
  farside::Region<Word> x(node, "x");
  if (node.rank() != 0) return;
  node.put(x.on(1), x.local());
  x.local().store(1);
}

void endless(Node& node) {
  farside::Region<Word> x(node, "x");
  for (int i = 0; i < 40; ++i) node.fetch_add(x.on(0), 1);
}

/// Touches a gibibyte, a page every few instructions.
void hungry(Node& /*node*/) {
  constexpr std::size_t kBytes = std::size_t{1} << 30;
  const std::unique_ptr<char[]> block(new char[kBytes]);  // NOLINT(modernize-avoid-c-arrays)
  volatile char* const bytes = block.get();
  for (std::size_t at = 0; at < kBytes; at += 4096) bytes[at] = 1;
}

void many_regions(Node& node) {
  std::deque<farside::Region<Word>> regions;
  for (int i = 0; i < 20'000; ++i) regions.emplace_back(node, std::to_string(i));
}

void odd_names(Node& node) {
  if (node.rank() != 0) return;
  for (const char* name : {"\"\n\033", "\xfe", "\xff", "é"}) farside::observe(name, ~Word{0});
}

[[gnu::noinline]] void fail() { throw std::runtime_error("boom"); }
void terminate(Node& /*node*/) noexcept { fail(); }  // NOLINT(bugprone-exception-escape)

int own_job() {
  farside::Job job;
  racy(job.node());
  job.finish();
  return 0;
}

std::string rest_of(std::istream&& stream) { return {std::istreambuf_iterator<char>(stream), {}}; }

void reads_input(Node& node) {
  glimpse(node);
  std::string text;
  std::cin >> text;
  farside::expect(text == (node.rank() == 0 ? "input" : ""), "only rank 0 has input");
}

/// Rank 1 writes to the file before and after a race, and expects to read `expected`.
int write_and_read(const char* file, std::ios::openmode mode, const char* expected) {
  return run([=](Node& node) {
    if (node.rank() == 1) std::ofstream(file, mode) << "a";
    glimpse(node);
    if (node.rank() != 1) return;
    std::ofstream(file, mode) << "b";
    farside::expect(rest_of(std::ifstream(file)) == expected, "the file is as expected");
  });
}

int share_file(const char* file) {
  return run([=](Node& node) {
    if (node.rank() == 0) std::ofstream(file) << "a";
    if (node.rank() == 1) rest_of(std::ifstream(file));
  });
}

/// Each thread holds a mutex for one addition and not for the other, which can be lost.
void half_locked(Node& node) {
  if (node.rank() != 0) return;
  std::mutex mutex;
  int guarded = 0;
  volatile int bare = 0;
  const auto add = [&] {
    bare = bare + 1;
    const std::scoped_lock guard(mutex);
    ++guarded;
  };
  farside::Thread other = node.spawn(add);
  add();
  other.join();
  farside::expect(bare == guarded, "no addition is lost");
}

int status_at_the_end = 0;

[[gnu::destructor]] void exit_at_the_end() {
  if (status_at_the_end != 0) std::_Exit(status_at_the_end);
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, std::function<int()>> cases = {
      {"racy", [] { return run(racy); }},
      {"wrong", [] { return run(wrong); }},
      {"overwrite", [] { return run(overwrite); }},
      {"endless", [] { return run(endless); }},
      {"hungry", [] { return run(hungry); }},
      {"many-regions", [] { return run(many_regions); }},
      {"odd-names", [] { return run(odd_names); }},
      {"assert", [] { return run([](Node& node) { assert(glimpse(node) == 0); }); }},
      {"terminate", [] { return run(terminate); }},
      {"twice", [] { return run(racy) + run(racy); }},
      {"second-wrong", [] { return run(racy) + run(wrong); }},
      {"threads",
       [] {
         return run([](Node& node) { farside::expect(node.max_threads() == 3); },
                    {.max_threads = 3});
       }},
      {"stdin", [] { return run(reads_input); }},
      {"write", [&] { return write_and_read(argv[2], std::ios::trunc, argv[3]); }},
      {"append", [&] { return write_and_read(argv[2], std::ios::app, argv[3]); }},
      {"share-file", [&] { return share_file(argv[2]); }},
      {"half-locked", [] { return run(half_locked); }},
      {"job", own_job},
      {"job-inside", [] { return run([](Node&) { const farside::Job job; }); }},
      {"nested", [] { return run([](Node&) { run(racy); }); }},
      {"own-rank", [] { return run(racy, {.rank = 0, .size = 1}); }},
      {"exit", [] { return run([](Node&) { std::exit(0); }); }},
      {"fail-after", [] { return run(racy) + 7; }},
      {"fail-last", [] { return status_at_the_end = 9, run(racy); }},
      {"die-after", [] { return run(racy) + std::raise(SIGKILL); }},
      {"nothing", [] { return 0; }},
      {"jobless", [&] { return std::ofstream(argv[2]) << "new", std::cerr << "usage: none\n", 4; }},
      {"both-write",
       [&] {
         return run([&](Node&) { std::ofstream(argv[2]) << "a", rest_of(std::ifstream(argv[2])); });
       }},
  };
  return cases.at(argv[1])();
}
