#include "spec/linearizability/kv_store.hpp"

#include <memory>

#include "objects/stores/kv/shards.hpp"

namespace farside::spec {

Response perform(KvStore& store, const Request& request) {
  Response response;
  switch (request.method) {
    case Method::kGet:
      response.succeeded = store.get(request.key, response.value);
      break;
    case Method::kPut:
      store.put(request.key, request.value);
      break;
    case Method::kInsert:
      response.succeeded = store.insert(request.key, request.value);
      break;
    case Method::kCompareAndSet:
      response.succeeded = store.compare_and_set(request.key, request.expected, request.value);
      break;
    case Method::kErase:
      response.succeeded = store.erase(request.key);
      break;
  }
  return response;
}

StoreBuilder kv_store_with(const KvOptions& options) {
  return [options](Node& node) -> Store {
    return [store = std::make_shared<kv::CollidingStore>(node, "store", options)](
               const Request& request) { return perform(*store, request); };
  };
}

}  // namespace farside::spec
