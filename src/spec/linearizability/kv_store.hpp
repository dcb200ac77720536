#pragma once

// Performs a Request on a KvStore, for the exhaustive check and for recorded histories.

#include "farside/objects/kv_store.hpp"
#include "spec/linearizability/history.hpp"

namespace farside::spec {

inline Response perform(KvStore& store, const Request& request) {
  Response response;
  switch (request.method) {
    case Method::kGet:
      response.succeeded = store.get(request.key, response.value);
      return response;
    case Method::kInsert:
      return {store.insert(request.key, request.value)};
    case Method::kCompareAndSet:
      return {store.compare_and_set(request.key, request.expected, request.value)};
    case Method::kErase:
      return {store.erase(request.key)};
    case Method::kPut:
      store.put(request.key, request.value);
  }
  return response;
}

}  // namespace farside::spec
