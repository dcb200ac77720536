// `cases NAME [ARG]`: the programs that the tests of `farside check` check.

#include <unistd.h>

#include <cassert>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <farside/farside.hpp>
#include <fstream>
#include <map>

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

void odd_names(Node& node) {
  if (node.rank() != 0) return;
  for (const char* name : {"\"\n\033", "\xfe", "\xff", "é"}) farside::observe(name, ~Word{0});
}

[[gnu::noinline]] void fail() { throw std::runtime_error("boom"); }
void terminate(Node& /*node*/) noexcept { fail(); }  // NOLINT(bugprone-exception-escape)

int own_job() {
  try {
    const farside::Job job;
  } catch (const farside::Error&) {
    return run(racy);
  }
  return 0;
}

/// Leaves a child in a session of its own, names it in `file`, and never returns.
int hang(const char* file) {
  if (fork() == 0) {
    setsid();
    std::ofstream(file) << getpid() << '\n';
  }
  sleep(100);
  return 0;
}

/// Has its report and a signal reach the command at once.
int interrupt() {
  kill(getppid(), SIGSTOP);
  run(racy);
  kill(getppid(), SIGTERM);
  kill(getppid(), SIGCONT);
  return pause();
}

}  // namespace

int main(int /*argc*/, char** argv) {
  const std::map<std::string, std::function<int()>> cases = {
      {"racy", [] { return run(racy); }},
      {"wrong", [] { return run(wrong); }},
      {"overwrite", [] { return run(overwrite); }},
      {"endless", [] { return run(endless); }},
      {"odd-names", [] { return run(odd_names); }},
      {"assert", [] { return run([](Node& node) { assert(glimpse(node) == 0); }); }},
      {"terminate", [] { return run(terminate); }},
      {"twice", [] { return run(racy) + run(odd_names); }},
      {"second-wrong", [] { return run(racy) + run(wrong); }},
      {"threads",
       [] {
         return run([](Node& node) { farside::expect(node.max_threads() == 3); },
                    {.max_threads = 3});
       }},
      {"stdin", [] { return std::getchar() == EOF ? run(racy) : 1; }},
      {"job", own_job},
      {"job-inside", [] { return run([](Node&) { const farside::Job job; }); }},
      {"nested", [] { return run([](Node&) { run(racy); }); }},
      {"own-rank", [] { return run(racy, {.rank = 0, .size = 1}); }},
      {"exit", [] { return run([](Node&) { std::exit(0); }); }},
      {"fail-after", [] { return run(racy) + 7; }},
      {"die-after", [] { return run(racy) + std::raise(SIGKILL); }},
      {"hang", [&] { return run(racy) + hang(argv[2]); }},
      {"interrupt", interrupt},
      {"nothing", [] { return 0; }},
  };
  return cases.at(argv[1])();
}
