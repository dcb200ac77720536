#include "litmus/parse/test_builder.hpp"

#include <fmt/core.h>

#include "litmus/parse/parse.hpp"
#include "litmus/spelling.hpp"

namespace farside::litmus::syntax {
namespace {

constexpr std::array<std::string_view, 8> kReserved = {"exists", "forall", "final", "locations",
                                                       "filter", "not",    "true",  "false"};

std::string register_name(Architecture architecture, std::size_t index) {
  if (architecture == Architecture::kRdma) return "r" + std::to_string(index);
  return std::string(architecture == Architecture::kX86 ? kX86Registers[index]
                                                        : kX86LongRegisters[index].back());
}

}  // namespace

std::optional<model::Location> TestBuilder::find_location(const Token& name) const {
  const auto found = std::ranges::find(test.location_names, name.text);
  if (found == test.location_names.end()) return std::nullopt;
  return static_cast<model::Location>(found - test.location_names.begin());
}

model::Location TestBuilder::add_location(const Token& name, Rank home) {
  if (find_register(name)) {
    fail(name, fmt::format("{} is a register, not a location; thread 0's is 0:{}", name.quoted(),
                           name.text));
  }
  if (std::ranges::any_of(kReserved, [&](std::string_view word) { return name.is(word); })) {
    fail(name, name.quoted() + " is a keyword, and cannot name a location");
  }
  check_limit(name, test.location_names.size() + 1, kMaxLocations, "locations");
  test.location_names.emplace_back(name.text);
  test.script.variables.push_back({.home = home});
  return static_cast<model::Location>(test.location_names.size() - 1);
}

model::Location TestBuilder::read_location(Cursor& cursor) {
  const Token& name = cursor.word("a location");
  if (const auto location = find_location(name)) return *location;
  if (!is_rdma()) return add_location(name, 0);
  if (find_register(name)) fail(name, "expected a location, found the register " + name.quoted());
  fail(name, fmt::format("undeclared location {}: declare it in the braces, as {}@NODE",
                         name.quoted(), name.text));
}

std::optional<RegisterName> TestBuilder::find_register(const Token& name) const {
  if (is_rdma()) {
    if (is_numbered(name.text, "r")) return RegisterName{number_in(name.text), 8};
  } else if (test.architecture == Architecture::kX86) {
    for (model::Register index = 0; index < kX86Registers.size(); ++index) {
      if (name.is(kX86Registers[index])) return RegisterName{index, 4};
    }
  } else if (name.text.size() > 1) {
    for (model::Register index = 0; index < kX86LongRegisters.size(); ++index) {
      for (std::size_t part = 0; part < kX86Suffixes.size(); ++part) {
        if (name.is(kX86LongRegisters[index][part])) {
          return RegisterName{index, static_cast<std::uint8_t>(1U << part)};
        }
      }
    }
  }
  return std::nullopt;
}

RegisterName TestBuilder::read_register(Cursor& cursor, model::ThreadId thread) {
  if (test.architecture == Architecture::kX86Long) cursor.accept("%");
  const Token& name = cursor.word("a register");
  const std::optional<RegisterName> found = find_register(name);
  if (!found) {
    fail(name,
         fmt::format("unknown register {}: registers are {}, {} and so on", name.quoted(),
                     register_name(test.architecture, 0), register_name(test.architecture, 1)));
  }
  if (found->index >= kMaxRegisters) {
    fail(name, fmt::format("registers are numbered r0 to r{}", kMaxRegisters - 1));
  }
  std::vector<std::string>& names = test.register_names[thread];
  while (names.size() <= found->index) {
    names.push_back(register_name(test.architecture, names.size()));
  }
  test.script.threads[thread].registers.resize(names.size());
  used_registers_.insert({thread, found->index});
  return *found;
}

std::uint32_t TestBuilder::read_tag(Cursor& cursor) {
  const Token& name = cursor.word("a tag");
  const auto tag = static_cast<std::uint32_t>(std::ranges::find(test.tag_names, name.text) -
                                              test.tag_names.begin());
  check_limit(name, tag + 1, kMaxTags, "tags");
  if (tag == test.tag_names.size()) test.tag_names.emplace_back(name.text);
  return tag;
}

Word TestBuilder::read_value(Cursor& cursor) {
  const Token& token = cursor.peek();
  if (token.is_word() || token.is("&")) {
    fail(token, fmt::format("expected a number, found {}: addresses as values are not supported",
                            token.quoted()));
  }
  const Word word = cursor.integer();
  const auto value = static_cast<std::int64_t>(word);
  if (value < least_.value) least_ = {value, token};
  if (value > greatest_.value) greatest_ = {value, token};
  return word;
}

void TestBuilder::narrow(const Token& cause, int bits, bool is_signed) {
  const int magnitude = std::min(is_signed ? bits - 1 : bits, 63);
  const auto ceiling = static_cast<std::int64_t>((Word{1} << magnitude) - 1);
  const std::int64_t floor = is_signed ? -ceiling - 1 : 0;
  if (floor > floor_.value) floor_ = {floor, cause};
  if (ceiling < ceiling_.value) ceiling_ = {ceiling, cause};
}

void TestBuilder::check_values() const {
  const bool too_low = least_.value < floor_.value;
  if (!too_low && greatest_.value <= ceiling_.value) return;
  fail((too_low ? least_ : greatest_).token,
       fmt::format("truncation is not supported: a test with {} keeps its values between {} and {}",
                   (too_low ? floor_ : ceiling_).token.quoted(), floor_.value, ceiling_.value));
}

}  // namespace farside::litmus::syntax
