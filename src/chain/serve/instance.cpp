#include "chain/serve/instance.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "chain/compile/compiled.hpp"

namespace farside::chain {
namespace {

std::span<std::byte> bytes_for(const Image::Slot& slot, const Grants& grants) {
  const auto refuse = [&](std::string_view cause) {
    throw UsageError(fmt::format("the chain's memory {:?} {}", slot.name, cause));
  };
  const auto count = std::ranges::count(grants, slot.name, &Grant::memory);
  if (count != 1) refuse(count == 0 ? "has no grant" : "has more than one grant");
  const Grant& grant = *std::ranges::find(grants, slot.name, &Grant::memory);
  if (slot.is_writable && !grant.is_writable()) refuse("is writable, but its grant is constant");
  if (reinterpret_cast<std::uintptr_t>(grant.bytes().data()) % sizeof(Word) != 0) {
    refuse("has a grant that does not start at a multiple of 8");
  }
  // The NIC never writes to a read-only slot.
  return {const_cast<std::byte*>(grant.bytes().data()), grant.bytes().size()};
}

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

BoundProgram::BoundProgram(Program program, Grants grants)
    : program_(std::move(program)), grants_(std::move(grants)) {
  for (const Grant& grant : grants_) {
    if (std::ranges::count(image().slots, grant.memory(), &Image::Slot::name) == 0) {
      throw UsageError(fmt::format("the chain has no memory {:?} to grant", grant.memory()));
    }
  }
  slots_.reserve(image().slots.size());
  for (const Image::Slot& slot : image().slots) slots_.push_back(bytes_for(slot, grants_));
}

const Image& BoundProgram::image() const { return program_.compiled().image; }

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
