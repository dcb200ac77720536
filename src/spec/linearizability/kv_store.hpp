#pragma once

#include "farside/objects/kv_store.hpp"
#include "spec/linearizability/exhaustive.hpp"

namespace farside::spec {

Response perform(KvStore& store, const Request& request);

StoreBuilder kv_store_with(const KvOptions& options);

}  // namespace farside::spec
