#include "membership/pmix/client.hpp"

#include <fmt/core.h>
#include <pmix.h>
#include <sodium.h>
#include <unistd.h>

#include <array>
#include <cstdlib>
#include <future>
#include <memory>
#include <mutex>
#include <span>

#include "base/system.hpp"
#include "base/threads.hpp"
#include "farside/error.hpp"

namespace farside::membership::pmix {
namespace {

/// PMIx's own macros would link the library, so values are made and freed by hand.
struct FreeValue {
  void operator()(pmix_value_t* value) const {
    // NOLINTBEGIN(*-no-malloc): PMIx allocated them
    if (value->type == PMIX_BYTE_OBJECT) std::free(value->data.bo.bytes);
    std::free(value);
    // NOLINTEND(*-no-malloc)
  }
};

/// What a fence uses until it ends, which may be after its caller has given up.
struct Fence {
  pmix_info_t collect = {};
  std::promise<pmix_status_t> ended;
};

/// The connection to the PMIx server, through a library that is loaded on demand.
class Client {
 public:
  Client() {
    const base::LibraryThreads of_pmix;
    check(library_.function<decltype(PMIx_Init)>("PMIx_Init")(&me_, nullptr, 0), "join");
  }
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// A launcher fails a process that exits without PMIx_Finalize. A forked child must not call it.
  ~Client() {
    if (getpid() == process_) finalize_(nullptr, 0);
  }

  [[nodiscard]] Rank rank() const { return static_cast<Rank>(me_.rank); }

  [[nodiscard]] Rank size() const {
    return static_cast<Rank>(get(PMIX_RANK_WILDCARD, PMIX_JOB_SIZE, PMIX_UINT32)->data.uint32);
  }

  /// An AllGather that throws Error if some process has not taken part within `timeout`.
  std::vector<std::string> gather(std::string_view mine, std::chrono::milliseconds timeout) {
    const std::scoped_lock lock(mutex_);
    const std::string key = fmt::format("farside.{}", ++rounds_);
    put(key, "=" + std::string(mine));  // PMIx may drop a value that is empty
    fence(timeout);
    std::vector<std::string> all(static_cast<std::size_t>(size()));
    for (pmix_rank_t rank = 0; rank < all.size(); ++rank) {
      const auto value = get(rank, key.c_str(), PMIX_BYTE_OBJECT);
      all[rank].assign(value->data.bo.bytes, value->data.bo.size).erase(0, 1);
    }
    return all;
  }

 private:
  void put(const std::string& key, std::string bytes) const {
    pmix_value_t value = {};
    value.type = PMIX_BYTE_OBJECT;
    value.data.bo = {bytes.data(), bytes.size()};
    check(put_(PMIX_GLOBAL, key.c_str(), &value), "publish");
    check(commit_(), "publish");
  }

  /// A fence ends in part if a process disconnects meanwhile, as one does in MPI_Finalize before it
  /// joins. That process was not in the fence, so the others try again.
  void fence(std::chrono::milliseconds timeout) const {
    const auto deadline = std::chrono::steady_clock::now() + timeout;
    pmix_status_t status = PMIX_SUCCESS;
    do {
      // It times out by itself, since not every launcher honours PMIX_TIMEOUT.
      std::future<pmix_status_t> ended = start_fence();
      if (ended.wait_until(deadline) == std::future_status::timeout) {
        throw Error(fmt::format(
            "not all of the launcher's {} processes joined the job within {} ms; make a "
            "Job in every one, or raise JobOptions::join_timeout",
            size(), timeout.count()));
      }
      status = ended.get();
    } while (status == PMIX_ERR_PARTIAL_SUCCESS && std::chrono::steady_clock::now() < deadline);
    check(status, "meet the other nodes");
  }

  [[nodiscard]] std::future<pmix_status_t> start_fence() const {
    auto fence = std::make_unique<Fence>();
    std::string_view(PMIX_COLLECT_DATA).copy(fence->collect.key, PMIX_MAX_KEYLEN);
    fence->collect.value.type = PMIX_BOOL;
    fence->collect.value.data.flag = true;
    std::future<pmix_status_t> ended = fence->ended.get_future();
    const auto on_end = [](pmix_status_t status, void* data) {
      std::unique_ptr<Fence>(static_cast<Fence*>(data))->ended.set_value(status);
    };
    Fence* const pending = fence.release();
    const pmix_status_t posted = fence_(nullptr, 0, &pending->collect, 1, on_end, pending);
    if (posted != PMIX_SUCCESS) {
      on_end(posted == PMIX_OPERATION_SUCCEEDED ? PMIX_SUCCESS : posted, pending);
    }
    return ended;
  }

  std::unique_ptr<pmix_value_t, FreeValue> get(pmix_rank_t rank, const char* key,
                                               pmix_data_type_t type) const {
    pmix_proc_t owner = me_;
    owner.rank = rank;
    pmix_value_t* found = nullptr;
    check(get_(&owner, key, nullptr, 0, &found), fmt::format("read {}", key));
    std::unique_ptr<pmix_value_t, FreeValue> value(found);
    if (value->type != type) check(PMIX_ERR_TYPE_MISMATCH, fmt::format("read {}", key));
    return value;
  }

  void check(pmix_status_t status, std::string_view action) const {
    if (status == PMIX_SUCCESS) return;
    throw ResourceError(fmt::format("cannot {} through PMIx: {}", action, describe_(status)));
  }

  base::SharedLibrary library_{"libpmix.so.2", "libpmix2"};
  decltype(&PMIx_Put) put_ = library_.function<decltype(PMIx_Put)>("PMIx_Put");
  decltype(&PMIx_Commit) commit_ = library_.function<decltype(PMIx_Commit)>("PMIx_Commit");
  decltype(&PMIx_Fence_nb) fence_ = library_.function<decltype(PMIx_Fence_nb)>("PMIx_Fence_nb");
  decltype(&PMIx_Get) get_ = library_.function<decltype(PMIx_Get)>("PMIx_Get");
  decltype(&PMIx_Finalize) finalize_ = library_.function<decltype(PMIx_Finalize)>("PMIx_Finalize");
  decltype(&PMIx_Error_string) describe_ =
      library_.function<decltype(PMIx_Error_string)>("PMIx_Error_string");

  pid_t process_ = getpid();
  pmix_proc_t me_ = {};
  std::mutex mutex_;
  std::uint64_t rounds_ = 0;
};

Client& client() {
  static Client connected;
  return connected;
}

constexpr std::size_t kSecretBytes = 32;
constexpr std::size_t kSealedBytes = kSecretBytes + crypto_box_SEALBYTES;

unsigned char* raw(std::string& text) { return reinterpret_cast<unsigned char*>(text.data()); }

void require_same_job(bool holds) {
  if (holds) return;
  throw Error(
      "the launcher passed on data of another job; let every process make the same jobs, in the "
      "same order and in one program");
}

/// A new secret, encrypted once for each of the public keys.
std::string seal_new_secret(std::span<std::string> keys) {
  std::array<unsigned char, kSecretBytes> secret = {};
  randombytes_buf(secret.data(), secret.size());
  std::string copies(keys.size() * kSealedBytes, '\0');
  for (std::size_t rank = 0; rank < keys.size(); ++rank) {
    require_same_job(crypto_box_seal(raw(copies) + rank * kSealedBytes, secret.data(),
                                     secret.size(), raw(keys[rank])) == 0);
  }
  return copies;
}

/// Launchers pass data between machines in the clear. So each node publishes a fresh public key,
/// and rank 0 draws the secret and seals a copy for each.
std::string share_secret(const AllGather& gather) {
  if (sodium_init() < 0) throw ResourceError("cannot start libsodium");
  std::string public_key(crypto_box_PUBLICKEYBYTES, '\0');
  std::array<unsigned char, crypto_box_SECRETKEYBYTES> private_key = {};
  crypto_box_keypair(raw(public_key), private_key.data());

  std::vector<std::string> keys = gather(public_key);
  for (const std::string& key : keys) require_same_job(key.size() == public_key.size());
  std::string copies = gather(rank() == 0 ? seal_new_secret(keys) : "")[0];
  const std::size_t mine = static_cast<std::size_t>(rank()) * kSealedBytes;
  std::string secret(kSecretBytes, '\0');
  require_same_job(copies.size() == keys.size() * kSealedBytes &&
                   crypto_box_seal_open(raw(secret), raw(copies) + mine, kSealedBytes,
                                        raw(public_key), private_key.data()) == 0);
  return secret;
}

}  // namespace

Rank rank() { return client().rank(); }

Rank size() { return client().size(); }

JoinResult join(JoinRequest request) {
  const AllGather gather = [&](std::string_view mine) {
    return client().gather(mine, request.timeout);
  };
  std::string secret = share_secret(gather);  // every node takes part, even one that has a secret
  if (request.secret.empty()) request.secret = std::move(secret);
  return membership::join(request, gather);
}

}  // namespace farside::membership::pmix
