#include "farside/counters.hpp"

#include <array>

namespace farside {
namespace {

constexpr std::array kFields = {
    &Counters::puts,      &Counters::gets,        &Counters::atomics,
    &Counters::bytes_put, &Counters::bytes_got,   &Counters::requests,
    &Counters::doorbells, &Counters::completions, &Counters::connections};
static_assert(kFields.size() * sizeof(std::uint64_t) == sizeof(Counters));

}  // namespace

Counters operator+(Counters a, const Counters& b) {
  for (const auto field : kFields) a.*field += b.*field;
  return a;
}

Counters operator-(Counters a, const Counters& b) {
  for (const auto field : kFields) a.*field -= b.*field;
  return a;
}

}  // namespace farside
