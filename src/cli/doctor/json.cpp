#include "cli/doctor/json.hpp"

#include <nlohmann/json.hpp>

#include "farside/job.hpp"

namespace farside::cli::doctor {
namespace {

using Json = nlohmann::ordered_json;

Json pairs_of(const Diagnosis& diagnosis) {
  Json pairs = Json::array();
  for (std::size_t from = 0; from < diagnosis.nodes.size(); ++from) {
    for (std::size_t to = 0; to < diagnosis.nodes.size(); ++to) {
      const Trial& trial = diagnosis.nodes[from].trials[to];
      Json& pair = pairs.emplace_back(Json{{"from", from}, {"to", to}});
      if (trial.error.empty()) {
        pair["read_ns"] = trial.read.count();
      } else {
        pair["error"] = trial.error;
      }
    }
  }
  return pairs;
}

}  // namespace

std::string to_json(const Diagnosis& diagnosis) {
  Json all = {
      {"version", version()}, {"ok", !diagnosis.has_failure()}, {"findings", Json::array()}};
  for (const Finding& one : diagnosis.findings) {
    Json& entry = all["findings"].emplace_back(
        Json{{"level", name_of(one.level)}, {"topic", one.topic}, {"text", one.text}});
    if (!one.remedy.empty()) entry["remedy"] = one.remedy;
  }
  if (!diagnosis.nodes.empty()) {
    all["fabric"] = diagnosis.fabric;
    all["hosts"] = diagnosis.hosts;
    all["pairs"] = pairs_of(diagnosis);
  }
  return all.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string first_failure_in(const std::string& json) {
  const Json all = Json::parse(json);
  for (const Json& one : all.at("findings")) {
    if (one.at("level") == name_of(Finding::Level::kFailure)) return one.at("text");
  }
  return {};
}

}  // namespace farside::cli::doctor
