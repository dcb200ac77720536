#include <fmt/core.h>

#include <array>
#include <nlohmann/json.hpp>

#include "cli/check/print.hpp"

namespace farside::cli {
namespace {

using Json = nlohmann::ordered_json;

// In the order of the enumerators.
constexpr std::array kVerdicts = {"verified", "violation", "incomplete"};
constexpr std::array kViolations = {"expectation", "exception", "crash",     "out_of_bounds",
                                    "deadlock",    "spin",      "not_robust"};
constexpr std::array kWarnings = {"source_overwritten", "result_read_early", "cpu_races_atomic",
                                  "put_races_atomic"};

/// JSON holds only Unicode. Replacing other bytes would make different names equal, so spell them.
std::string as_unicode(const std::string& text) {
  try {
    Json(text).dump();
    return text;
  } catch (const Json::type_error&) {
    std::string spelled;
    for (const unsigned char c : text) {
      spelled += c < 0x80 ? std::string(1, static_cast<char>(c)) : fmt::format("\\x{:02x}", c);
    }
    return spelled;
  }
}

Json text_or_null(const std::string& text) {
  return text.empty() ? Json() : Json(as_unicode(text));
}

Json json_of(const Outcome& outcome) {
  Json object = Json::object();
  for (const auto& [name, value] : outcome) object[as_unicode(name)] = value;
  return object;
}

Json json_of(const Warning& warning) {
  return {{"kind", kWarnings.at(static_cast<std::size_t>(warning.kind))},
          {"message", as_unicode(warning.message)},
          {"first_line", as_unicode(warning.first_line)},
          {"second_line", as_unicode(warning.second_line)}};
}

Json json_of(const std::string& step) { return as_unicode(step); }

template <class Range>
Json list_of(const Range& items) {
  Json list = Json::array();
  for (const auto& item : items) list.push_back(json_of(item));
  return list;
}

Json json_of(const Order& order, const Violation& violation) {
  const std::string& token = violation.replay;
  return {{"kind", kViolations.at(static_cast<std::size_t>(violation.kind))},
          {"message", as_unicode(violation.message)},
          {"steps", list_of(violation.steps)},
          {"reordering", text_or_null(violation.reordering)},
          {"replay", text_or_null(token)},
          {"replay_command", text_or_null(token.empty() ? "" : replay_command(order, token))}};
}

}  // namespace

std::string report_json(const Order& order, const CheckReport& report) {
  const Json object = {{"verdict", kVerdicts.at(static_cast<std::size_t>(report.verdict))},
                       {"executions", report.executions},
                       {"abstract", order.options.abstract},
                       {"outcomes", list_of(report.outcomes)},
                       {"warnings", list_of(report.warnings)},
                       {"violation", report.violation ? json_of(order, *report.violation) : Json()},
                       {"reason", text_or_null(report.cut_short)}};
  return object.dump() + '\n';
}

}  // namespace farside::cli
