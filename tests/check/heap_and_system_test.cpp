// A node's heap, and what it asks of the system.

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <cstring>
#include <random>
#include <thread>

#include "checks.hpp"

namespace farside::testing {
namespace {

using namespace std::chrono_literals;

TEST(CheckedHeap, AnAccessOutsideALiveBlockIsACrash) {
  const auto touches = [](bool frees, std::size_t index) {
    return [=](Node&) {
      // NOLINTBEGIN(*-malloc)
      Word* volatile block = static_cast<Word*>(std::calloc(2, sizeof(Word)));
      const std::jthread writer([&] { static_cast<volatile Word*>(block)[index] = 1; });
      if (frees) std::free(block);
      // NOLINTEND(*-malloc)
    };
  };
  verified(1, touches(false, 1));
  violates(Kind::kCrash, {.nodes = 1}, touches(false, 2));
  violates(Kind::kCrash, {.nodes = 1}, touches(true, 1));
}

TEST(CheckedHeap, FreshBytesAreNotZeros) {
  violates(Kind::kExpectation, {.nodes = 1}, [](Node&) {
    const auto block = std::make_unique_for_overwrite<Word>();
    const volatile Word* volatile pointer = block.get();
    expect(*pointer == 0);  // NOLINT(clang-analyzer-*)
  });
}

TEST(CheckedHeap, ACopyFromAFreedBlockIsACrash) {
  auto older = std::make_unique<std::array<char, 100>>();
  violates(Kind::kCrash, {.nodes = 1}, [&](Node&) {
    const char* volatile text = older->data();
    void* (*volatile copy)(void*, const void*, std::size_t) = std::memcpy;
    older.reset();
    std::array<char, 100> copied = {};
    copy(copied.data(), text, copied.size());  // NOLINT(clang-analyzer-*)
  });
}

TEST(CheckedHeap, AStoreToAnUnmappedPageIsACrash) {
  violates(Kind::kCrash, {.nodes = 1}, [](Node&) {
    void* page = mmap(nullptr, 4096, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    munmap(page, 4096);
    *static_cast<volatile char*>(page) = 1;
  });
}

TEST(CheckedHeap, MemoryUnderABufferMustOutliveItsUse) {
  const auto sends = [](std::size_t words, bool grows) {
    return [=](Node& node) {
      const Region<Word> x(node, "x");
      std::vector<Word> data(words, 9);
      const Buffer<Word> buffer(node, std::span(data));
      if (grows) data.push_back(1);
      node.wait(node.put(x.on(0), buffer.local(words - 1)));
    };
  };
  for (const std::size_t words : {1, 1000}) {
    verified(1, sends(words, false));
    violates(Kind::kOutOfBounds, {.nodes = 1}, sends(words, true));
  }
}

TEST(CheckedHeap, FreeingThePutsSourceTooEarlySendsGarbage) {
  violates(Kind::kExpectation, {.nodes = 1}, [](Node& node) {
    const Region<Word> x(node, "x");
    auto word = std::make_unique<Word>(9);
    const Buffer<Word> buffer(node, std::span(word.get(), 1));
    node.put(x.on(0), buffer.local());
    word.reset();
    expect(node.read(x.on(0)) == 9);
  });
}

TEST(CheckedViews, AReadPastTheEndIsOutOfBounds) {
  violates(Kind::kOutOfBounds, {.nodes = 1}, [](Node& node) {
    const Region<Word> x(node, "x", 3);
    const volatile Word* words = x.local_span().view().data();
    observe("v", words[5]);
  });
}

TEST(CheckedSystem, AnswersAsItWould) {
  verified(1, [](Node&) {
    expect(std::raise(SIGCHLD) == 0);
    expect(access("/dev/null", W_OK) == 0 && access("/dev/null", X_OK) != 0);
  });
}

/// Uses files in a new folder, rightly and wrongly, and returns a line for each result.
std::string use_files(const std::string& folder) {
  std::string results;
  const auto add = [&](long result) {
    results += std::to_string(result < 0 ? -errno : result) + '\n';
  };
  const std::string file = folder + "/file";
  const std::string inner = folder + "/inner";
  add(mkdir(folder.c_str(), 0700));
  add(mkdir(inner.c_str(), 0700));
  const int log = open(file.c_str(), O_CREAT | O_WRONLY | O_APPEND, 0600);
  const int reader = open(file.c_str(), O_RDONLY);
  std::array<char, 8> bytes = {};
  add(write(log, "ab", 2));
  add(pwrite(log, "c", 1, 0));
  add(pread(log, bytes.data(), 1, 0));
  add(ftruncate(reader, 0));
  add(read(reader, bytes.data(), bytes.size()));
  struct stat status = {};
  add(fstat(reader, &status));
  add(status.st_mode);
  add(open((folder + '/' + std::string(300, 'x')).c_str(), O_CREAT | O_WRONLY, 0600));
  add(open((file + "/below").c_str(), O_CREAT | O_WRONLY, 0600));
  add(std::rename(file.c_str(), inner.c_str()));
  add(std::rename(file.c_str(), file.c_str()));
  add(unlink(inner.c_str()));
  add(rmdir(file.c_str()));
  add(rmdir(folder.c_str()));
  for (const std::string& path : {file, inner, folder}) add(std::remove(path.c_str()));
  for (const int descriptor : {log, reader}) add(close(descriptor));
  return results + bytes.data();
}

TEST(CheckedFiles, BehaveAsRealOnesDo) {
  const std::string folder = ::testing::TempDir() + "farside-files-" + std::to_string(getpid());
  const std::string real = use_files(folder);
  verified(1, [&](Node&) {
    const std::string checked = use_files(folder);
    expect(checked == real, checked + " in place of " + real);
  });
}

TEST(CheckedFiles, AMappingEndsWithItsFileWhichMustNotChange) {
  const std::string path = ::testing::TempDir() + "farside-mapped-" + std::to_string(getpid());
  const auto maps = [&](std::size_t index, bool writes) {
    return [=](Node&) {
      const int file = open(path.c_str(), O_CREAT | O_RDWR, 0600);
      expect(write(file, "a", 1) == 1);
      const void* pages = mmap(nullptr, 8192, PROT_READ, MAP_SHARED, file, 0);
      if (writes) expect(write(file, "b", 1) == 1);
      expect(static_cast<const volatile char*>(pages)[index] == 'a');
    };
  };
  verified(1, maps(0, false));
  violates(Kind::kCrash, {.nodes = 1}, maps(4096, false));
  stops("a file that is mapped", {.nodes = 1}, maps(0, true));
}

TEST(CheckedSystem, WhatIsNotModelledIsIncompleteAndNoViolation) {
  using Clock = std::chrono::steady_clock;
  stops("process id", {.nodes = 1}, [](Node&) {
    const volatile pid_t first = getpid();
    expect(getpid() == first);
  });
  stops("random number", {.nodes = 1}, [](Node&) {
    const std::chrono::milliseconds jitter = 1ms * (std::random_device()() % 5);
    const Clock::time_point start = Clock::now();
    std::this_thread::sleep_for(10ms + jitter);
    expect(Clock::now() - start >= 10ms);
  });
  stops("5 GiB", {.nodes = 1}, [](Node&) {
    std::vector<char> large;
    large.reserve(std::size_t{6} << 30);
    observe("v", reinterpret_cast<Word>(large.data()));
  });
  stops("floating-point", {.nodes = 1}, [](Node&) { observe("v", std::fetestexcept(FE_INEXACT)); });
  stops("describe_waits", {.nodes = 1}, [](Node& node) { expect(node.describe_waits().empty()); });
  stops("a Notifier", {.nodes = 1}, [](Node& node) { const Notifier notifier(node); });
}

}  // namespace
}  // namespace farside::testing
