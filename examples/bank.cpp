// Transfers between accounts that are spread over the nodes, by several threads of each.
//
// Each account has a lock of its own, and lives on that lock's home. A transfer holds two of them.
// No money may appear or vanish, and no account may be overdrawn.
//
//   farside run -n 4 bank [ACCOUNTS THREADS TRANSFERS]     (threads a node, transfers a thread)
//   farside check -n 2 bank 3 2 2

#include <algorithm>
#include <charconv>
#include <cstdint>
#include <farside/farside.hpp>
#include <iostream>
#include <mutex>
#include <random>
#include <string_view>
#include <vector>

namespace {

using Money = std::int64_t;

constexpr Money kOpeningBalance = 100;

struct Settings {
  std::size_t accounts = 1000;
  std::size_t threads = 2;
  std::size_t transfers = 2000;
};

class Bank {
 public:
  Bank(farside::Node& node, std::size_t accounts)
      : node_(node),
        nodes_(static_cast<std::size_t>(node.size())),
        locks_(node, "locks", accounts),
        balances_(node, "balances", (accounts - 1) / nodes_ + 1) {
    for (std::size_t slot = 0; slot < balances_.size(); ++slot) {
      balances_.local(slot).store(kOpeningBalance);
    }
  }

  /// Moves `wanted`, or as much of it as there is.
  void transfer(std::size_t from, std::size_t to, Money wanted) {
    // Everybody takes the lower account first, so nobody waits in a circle.
    auto lower = locks_[std::min(from, to)];
    auto higher = locks_[std::max(from, to)];
    const std::scoped_lock first(lower);
    const std::scoped_lock second(higher);

    const Money available = node_.read(balance(from));
    const Money amount = std::min(wanted, available);
    node_.put(balance(from), available - amount);
    node_.put(balance(to), node_.read(balance(to)) + amount);
  }

  /// For a time when no transfer is under way.
  Money audit() {
    Money total = 0;
    for (std::size_t account = 0; account < locks_.size(); ++account) {
      const Money money = node_.read(balance(account));
      farside::expect(money >= 0, "no account is overdrawn");
      total += money;
    }
    return total;
  }

 private:
  farside::Remote<Money> balance(std::size_t account) {
    return balances_.on(locks_[account].home(), account / nodes_);
  }

  farside::Node& node_;
  std::size_t nodes_;
  farside::LockTable locks_;
  farside::Region<Money> balances_;
};

void serve_customers(Bank& bank, const Settings& settings, std::size_t teller) {
  std::mt19937_64 random(teller);
  for (std::size_t count = 0; count < settings.transfers; ++count) {
    const std::size_t from = random() % settings.accounts;
    const std::size_t to = (from + 1 + random() % (settings.accounts - 1)) % settings.accounts;
    bank.transfer(from, to, static_cast<Money>(1 + random() % kOpeningBalance));
  }
}

void run_branch(farside::Node& node, const Settings& settings) {
  Bank bank(node, settings.accounts);
  farside::Barrier everybody(node, "everybody");
  everybody.arrive_and_wait();  // all accounts are open

  std::vector<farside::Thread> tellers;
  tellers.reserve(settings.threads);
  for (std::size_t thread = 0; thread < settings.threads; ++thread) {
    const std::size_t teller = static_cast<std::size_t>(node.rank()) * settings.threads + thread;
    tellers.push_back(node.spawn([&, teller] { serve_customers(bank, settings, teller); }));
  }
  for (farside::Thread& teller : tellers) teller.join();
  everybody.arrive_and_wait();
  if (node.rank() != 0) return;

  const Money total = bank.audit();
  farside::expect(total == kOpeningBalance * static_cast<Money>(settings.accounts),
                  "no money appears or vanishes");
  std::cout << static_cast<std::size_t>(node.size()) * settings.threads * settings.transfers
            << " transfers between " << settings.accounts << " accounts on " << node.size()
            << " node(s): the total is still " << total << '\n';
}

bool parse(std::string_view word, std::size_t& number) {
  const auto [end, error] = std::from_chars(word.begin(), word.end(), number);
  return error == std::errc() && end == word.end() && number > 0;
}

}  // namespace

int main(int argc, char** argv) {
  Settings settings;
  if (argc != 1 && !(argc == 4 && parse(argv[1], settings.accounts) && settings.accounts > 1 &&
                     parse(argv[2], settings.threads) && parse(argv[3], settings.transfers))) {
    std::cerr << "usage: bank [ACCOUNTS THREADS TRANSFERS], with at least 2, 1 and 1\n";
    return 2;
  }
  return farside::run([settings](farside::Node& node) { run_branch(node, settings); });
}
