#include "chain/serve/installation.hpp"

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

}  // namespace

Installation::Installation(Program program, Grants grants)
    : program_(std::move(program)), grants_(std::move(grants)) {
  for (const Grant& grant : grants_) {
    if (std::ranges::count(image().slots, grant.memory(), &Image::Slot::name) == 0) {
      throw UsageError(fmt::format("the chain has no memory {:?} to grant", grant.memory()));
    }
  }
  slots_.reserve(image().slots.size());
  for (const Image::Slot& slot : image().slots) slots_.push_back(bytes_for(slot, grants_));
}

const Image& Installation::image() const { return program_.compiled().image; }

}  // namespace farside::chain
