#include "farside/chain/shared_memory.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/jobs.hpp"

namespace farside::testing {
namespace {

using chain::SharedMemory;
using ::testing::HasSubstr;

std::string fresh_memory_name() {
  static int made = 0;
  return "test-" + std::to_string(::getpid()) + "." + std::to_string(++made);
}

/// A process that holds what `acquire` returns until it is killed, which the destructor does.
class HolderProcess {
 public:
  template <class Acquire>
  explicit HolderProcess(Acquire acquire) : pid_(::fork()) {
    if (pid_ == 0) hold(acquire);
    int status = 0;
    EXPECT_EQ(::waitpid(pid_, &status, WUNTRACED), pid_);
    EXPECT_TRUE(WIFSTOPPED(status));
    ::kill(pid_, SIGCONT);
  }
  HolderProcess(const HolderProcess&) = delete;
  HolderProcess& operator=(const HolderProcess&) = delete;
  ~HolderProcess() {
    ::kill(pid_, SIGKILL);
    ::waitpid(pid_, nullptr, 0);
  }

 private:
  template <class Acquire>
  [[noreturn]] static void hold(Acquire acquire) noexcept {
    [[maybe_unused]] const auto held = acquire();
    std::ignore = std::raise(SIGSTOP);
    ::sleep(60);
    ::_exit(1);
  }

  pid_t pid_;
};

std::string attach_error(const std::string& name) {
  return thrown<ResourceError>([&] { std::ignore = SharedMemory::attach(name); });
}

TEST(SharedMemory, IsZeroedAndSharedUntilTheOwnerLetsGo) {
  const std::string name = fresh_memory_name();
  std::optional<SharedMemory> owner = SharedMemory::create(name, 5000);
  const SharedMemory guest = SharedMemory::attach(name);
  ASSERT_EQ(guest.bytes().size(), 5000);
  EXPECT_EQ(std::ranges::count(guest.bytes(), std::byte{0}), 5000);
  guest.bytes().back() = std::byte{7};
  EXPECT_EQ(owner->bytes().back(), std::byte{7});
  EXPECT_TRUE(guest.has_owner());

  owner.reset();
  EXPECT_FALSE(guest.has_owner());
  EXPECT_THAT(attach_error(name), HasSubstr("no process of this user"));
  EXPECT_EQ(SharedMemory::create(name, 5000).bytes().back(), std::byte{0});
  EXPECT_EQ(guest.bytes().back(), std::byte{7});
}

TEST(SharedMemory, OutlivesAKilledWriterAndFreesItsClaim) {
  const SharedMemory owner = SharedMemory::create(fresh_memory_name(), 8);
  {
    const HolderProcess writer([&] {
      const SharedMemory guest = SharedMemory::attach(owner.name());
      guest.bytes()[0] = std::byte{9};
      return guest.claim();
    });
    EXPECT_THAT(thrown<ResourceError>([&] { std::ignore = owner.claim(); }),
                HasSubstr("has a writer already"));
  }
  const SharedMemory next = SharedMemory::attach(owner.name());
  EXPECT_EQ(next.bytes()[0], std::byte{9});
  std::optional<SharedMemory::Claim> claim = next.try_claim();
  EXPECT_TRUE(claim);
  EXPECT_FALSE(next.try_claim());
  claim.reset();
  EXPECT_TRUE(owner.try_claim());
}

TEST(SharedMemory, VanishesWithAKilledOwner) {
  const std::string name = fresh_memory_name();
  std::optional<HolderProcess> owner(std::in_place, [&] { return SharedMemory::create(name, 8); });
  const SharedMemory guest = SharedMemory::attach(name);
  EXPECT_TRUE(guest.has_owner());
  EXPECT_THAT(thrown<ResourceError>([&] { std::ignore = SharedMemory::create(name, 8); }),
              HasSubstr("exists already"));

  owner.reset();
  EXPECT_FALSE(guest.has_owner());
  EXPECT_THAT(attach_error(name), HasSubstr("no process of this user"));
  EXPECT_TRUE(SharedMemory::create(name, 8).has_owner());
}

TEST(SharedMemory, RefusesBadNamesAndSizes) {
  for (const std::string& name : {std::string(), std::string("a/b"), std::string("a\0b", 3),
                                  std::string("\n"), std::string(65, 'x')}) {
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = SharedMemory::create(name, 8); }),
                HasSubstr("cannot name shared memory"));
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = SharedMemory::attach(name); }),
                HasSubstr("cannot name shared memory"));
  }
  std::string longest = fresh_memory_name();
  longest.resize(SharedMemory::kMaxNameBytes, 'x');
  for (const std::size_t size : {std::size_t{0}, SharedMemory::kMaxBytes + 1}) {
    EXPECT_THAT(thrown<UsageError>([&] { std::ignore = SharedMemory::create(longest, size); }),
                HasSubstr("cannot have"));
  }
  const SharedMemory owner = SharedMemory::create(longest, 1);
  EXPECT_EQ(SharedMemory::attach(longest).name(), longest);
}

}  // namespace
}  // namespace farside::testing
