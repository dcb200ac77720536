#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "chain/offload/layout.hpp"
#include "farside/chain/builder.hpp"
#include "farside/chain/lookup.hpp"

namespace farside::chain::offload {

/// The first byte of a reply. After kFound comes the value.
enum Answer : std::uint8_t { kAbsent, kFound, kOvertaken };

enum class AtMatch : std::uint8_t { kReply, kBreak, kGoOn };

/// The source of the chain that searches one bucket.
Builder write_search(const Layout& layout, AtMatch at_match);

/// The arguments with which it searches for `key`.
std::vector<std::byte> arguments_for(const Layout& layout, std::string_view key);

}  // namespace farside::chain::offload
