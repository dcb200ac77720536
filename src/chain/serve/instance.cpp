#include "chain/serve/instance.hpp"

namespace farside::chain {
namespace {

CallError::Kind kind_of(const Fault& fault) {
  switch (fault.kind) {
    case Fault::Kind::kShortMessage:
      return CallError::Kind::kShortCall;
    case Fault::Kind::kOversizedMessage:
      return CallError::Kind::kOversizedCall;
    case Fault::Kind::kNoReceive:
      return CallError::Kind::kNoReply;
    case Fault::Kind::kStepBudget:
      return CallError::Kind::kStepBudget;
    case Fault::Kind::kInvalidOpcode:
      return CallError::Kind::kInvalidOpcode;
    case Fault::Kind::kInvalidKey:
    case Fault::Kind::kOutOfRange:
    case Fault::Kind::kReadOnly:
      return CallError::Kind::kAccessDenied;
    default:
      return CallError::Kind::kInvalidRequest;
  }
}

}  // namespace

void Instance::begin(std::span<const std::byte> call) {
  earlier_requests_ = nic_.counters().total();
  has_replied_ = false;
  error_.reset();
  nic_.deliver(call);
}

bool Instance::advance(std::uint64_t slice) {
  Nic::Status status = nic_.run(slice);
  if (status == Nic::Status::kSent && !has_replied_) {
    has_replied_ = true;
    reply_.assign(nic_.sent().begin(), nic_.sent().end());
    status = nic_.run(slice);
  }
  if (status == Nic::Status::kFaulted) {
    fail(kind_of(nic_.fault()), nic_.fault().cause);
  } else if (status == Nic::Status::kSent) {
    fail(CallError::Kind::kInvalidRequest, "the chain sent a second reply");
  } else if (status == Nic::Status::kIdle && !has_replied_) {
    fail(CallError::Kind::kNoReply, "the chain stopped without a reply");
  }
  return status != Nic::Status::kBusy;
}

void Instance::add_to(Counts& counts) const {
  counts.calls += 1;
  counts.errors += error_ ? 1 : 0;
  counts.requests += nic_.counters().total() - earlier_requests_;
}

void Instance::fail(CallError::Kind kind, const std::string& cause) {
  error_.emplace(kind, cause);
  nic_.reset();
}

}  // namespace farside::chain
