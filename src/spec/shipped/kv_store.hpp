#pragma once

// KvStore's promise is linearizability. Its clients run on 3 nodes, and their keys "k" and "j"
// share a host (rank 0), their buckets and their fingerprint.

#include "farside/spec/verify.hpp"
#include "model/memory_model.hpp"
#include "spec/shipped/kv_model.hpp"

namespace farside::spec {

struct StoreCase {
  std::string bound;  ///< Which clients these are, in words.
  std::vector<Client> clients;
  bool is_quick = true;
  bool has_copies = false;  ///< In the index. Each way in which one tears is an execution.
};

std::vector<StoreCase> kv_store_cases();

/// One client on a store of one bucket. `options.nodes` is ignored.
CheckReport check_kv_store(CheckOptions options, const Client& client, bool has_copies = false);

/// Checks each client in turn. A warning from the checker, as of a race, counts as a violation too.
VerifyReport verify(const StoreCase& each, std::optional<std::chrono::duration<double>> timeout,
                    model::MemoryModel model = {});

}  // namespace farside::spec
