// The right result of each program in programs/natural_cases, under the checker and for real.

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <sstream>

#include "support/command.hpp"

namespace farside::testing {
namespace {

struct Row {
  const char* command;
  const char* arguments;
  /// Results that are right, split by '|': a verdict, a kind of violation, or "exit N".
  const char* right;
  /// A regular expression that the output must contain.
  const char* says = nullptr;
};

constexpr auto kRows = std::to_array<Row>({
    // nodes.cpp
    {"check -n 2", "build_order_by_value bug", "deadlock"},
    {"check -n 2", "build_order_by_value fixed", "verified"},
    {"check -n 2", "captured_variable bug", "expectation"},
    {"check -n 2", "captured_variable fixed", "verified"},
    {"run -n 2", "captured_variable bug", "exit 1"},
    {"run -n 2", "captured_variable fixed", "exit 0"},
    {"check -n 2", "function_local_static bug", "expectation"},
    {"check -n 2", "function_local_static fixed", "verified"},
    {"run -n 2", "function_local_static bug", "exit 1"},
    {"run -n 2", "function_local_static fixed", "exit 0"},
    {"check -n 2", "function_pointer_in_message bug", "violation"},
    {"check -n 2", "function_pointer_in_message fixed", "verified"},
    {"run -n 2", "function_pointer_in_message fixed", "exit 0"},
    {"check -n 2", "global_transaction_ids bug", "expectation"},
    {"check -n 2", "global_transaction_ids fixed", "verified"},
    {"run -n 2", "global_transaction_ids bug", "exit 1"},
    {"run -n 2", "global_transaction_ids fixed", "exit 0"},
    {"check -n 2", "job_in_main bug", "expectation"},
    {"check -n 2", "job_in_main fixed", "verified"},
    {"run -n 2", "job_in_main fixed", "exit 0"},
    {"check -n 2", "observe_on_every_rank bug", "expectation"},
    {"check -n 2", "observe_on_every_rank fixed", "verified"},
    {"run -n 2", "observe_on_every_rank fixed", "exit 0"},
    {"check -n 2", "pointer_in_message bug", "violation"},
    {"check -n 2", "pointer_in_message fixed", "verified"},
    {"run -n 2", "pointer_in_message bug", "exit 1"},
    {"run -n 2", "pointer_in_message fixed", "exit 0"},
    {"check -n 2", "result_used_after_run bug", "violation"},
    {"check -n 2", "result_used_after_run fixed", "verified"},
    {"run -n 2", "result_used_after_run fixed", "exit 0"},
    // threads.cpp
    {"check -n 2", "attached_threads bug", "expectation"},
    {"check -n 2", "attached_threads fixed", "verified"},
    {"run -n 2", "attached_threads fixed", "exit 0"},
    {"check -n 2", "counters_of_all_threads bug", "expectation"},
    {"check -n 2", "counters_of_all_threads fixed", "verified"},
    {"run -n 2", "counters_of_all_threads bug", "exit 1"},
    {"run -n 2", "counters_of_all_threads fixed", "exit 0"},
    {"check -n 2", "daemon_object_dies_early bug", "deadlock"},
    {"check -n 2", "daemon_object_dies_early fixed", "verified"},
    {"run -n 2", "daemon_object_dies_early fixed", "exit 0"},
    {"check -n 2", "mutex_around_calls bug", "expectation"},
    {"check -n 2", "mutex_around_calls fixed", "verified"},
    {"run -n 2", "mutex_around_calls fixed", "exit 0"},
    {"check -n 1", "mutex_order bug", "expectation"},
    {"check -n 1", "mutex_order fixed", "verified"},
    {"run -n 1", "mutex_order fixed", "exit 0"},
    {"check -n 1", "owned_var_two_writers bug", "violation"},
    {"check -n 1 --abstract", "owned_var_two_writers bug", "violation"},
    {"check -n 1 --abstract", "owned_var_two_writers fixed", "verified"},
    {"check -n 1", "plain_data_race bug", "violation|incomplete"},
    {"check -n 1", "plain_data_race fixed", "verified|incomplete"},
    {"check -n 1", "std_atomic_interleaving bug", "violation|incomplete"},
    {"check -n 1", "std_atomic_interleaving fixed", "verified|incomplete"},
    {"check -n 1", "thread_index_reuse bug", "expectation"},
    {"check -n 1", "thread_index_reuse fixed", "verified"},
    {"run -n 1", "thread_index_reuse fixed", "exit 0"},
    {"check -n 1", "thread_local_context bug", "expectation"},
    {"check -n 1", "thread_local_context fixed", "verified"},
    {"run -n 1", "thread_local_context bug", "exit 1"},
    {"run -n 1", "thread_local_context fixed", "exit 0"},
    // waiting.cpp
    {"check -n 2", "await_counts_attempts bug", "violation"},
    {"check -n 2", "await_counts_attempts fixed", "verified"},
    {"run -n 2", "await_counts_attempts fixed", "exit 0"},
    {"check -n 2", "await_get_left_behind bug", "violation"},
    {"check -n 2", "await_get_left_behind fixed", "verified"},
    {"check -n 2", "await_until_drops_message bug", "violation"},
    {"check -n 2", "await_until_drops_message fixed", "verified"},
    {"run -n 2", "await_until_drops_message bug", "exit 1"},
    {"run -n 2", "await_until_drops_message fixed", "exit 0"},
    {"check -n 2", "compare_swap_spin_lock bug", "expectation"},
    {"check -n 2", "compare_swap_spin_lock fixed", "verified"},
    {"check -n 3", "compare_swap_spin_lock fixed", "verified"},
    {"run -n 2", "compare_swap_spin_lock fixed", "exit 0"},
    {"check -n 2", "lease_expires bug", "expectation"},
    {"check -n 2", "lease_expires fixed", "verified"},
    {"run -n 2", "lease_expires fixed", "exit 0"},
    {"check -n 2", "polling_a_flag fixed load", "verified"},
    {"check -n 2", "polling_a_flag fixed timed", "verified"},
    {"check -n 2", "polling_a_flag bug load", "expectation"},
    {"check -n 2", "polling_a_flag bug timed", "expectation"},
    {"check -n 2", "polling_a_flag silent load", "deadlock|spin"},
    {"check -n 2", "polling_a_flag silent timed", "deadlock|spin"},
    {"check -n 2", "polling_with_test bug", "expectation"},
    {"check -n 2", "polling_with_test fixed", "verified"},
    {"run -n 2", "polling_with_test fixed", "exit 0"},
    {"check -n 2", "thousand_loads bug", "expectation"},
    {"check -n 2", "thousand_loads fixed", "verified"},
    {"run -n 2", "thousand_loads fixed", "exit 0"},
    {"check -n 2", "worker_until_stop bug", "expectation"},
    {"check -n 2", "worker_until_stop fixed", "verified"},
    {"run -n 2", "worker_until_stop fixed", "exit 0"},
    // memory.cpp
    {"check -n 2", "buffer_over_vector bug", "violation"},
    {"check -n 2", "buffer_over_vector fixed", "verified"},
    {"run -n 2", "buffer_over_vector fixed", "exit 0"},
    {"check -n 2", "half_word_deadlock bug", "deadlock"},
    {"check -n 2", "half_word_deadlock fixed", "verified"},
    {"run -n 2", "half_word_deadlock fixed", "exit 0"},
    {"check -n 2", "local_outlives_buffer bug", "violation"},
    {"check -n 2", "local_outlives_buffer fixed", "verified"},
    {"run -n 2", "local_outlives_buffer fixed", "exit 0"},
    {"check -n 2", "mixed_size_trace bug", "expectation",
     "load[^(]*(1234|5299989643264|4d200000000)"},
    {"check -n 2", "mixed_size_trace fixed", "verified"},
    {"check -n 2", "six_byte_value odd 2", "verified"},
    {"check -n 2", "six_byte_value padded 2", "verified"},
    {"run -n 2", "six_byte_value odd 1000000", "exit 0"},
    {"check -n 1", "struct_load_order whole 1 1", "verified"},
    {"check -n 1", "struct_load_order apart 1 1", "verified"},
    {"run -n 1", "struct_load_order whole 1000000000 500000", "exit 0"},
    {"check -n 2", "three_byte_shared_var shared 2", "verified"},
    {"check -n 2", "three_byte_shared_var owned 2", "verified"},
    {"run -n 2", "three_byte_shared_var shared 500000", "exit 0"},
    {"check -n 2", "view_with_memcpy bug", "violation"},
    {"check -n 2", "view_with_memcpy fixed", "verified"},
    {"run -n 2", "view_with_memcpy fixed", "exit 0"},
});

Words split(const std::string& text, char mark) {
  Words words;
  std::istringstream stream(text);
  for (std::string word; std::getline(stream, word, mark);) words.push_back(word);
  return words;
}

/// The verdict, and the kind of a violation.
Words results_of_check(const Outcome& outcome) {
  const auto report = nlohmann::json::parse(outcome.out, nullptr, false);
  if (!report.is_object()) return {};
  Words results = {report.at("verdict").get<std::string>()};
  if (const auto& violation = report.at("violation"); !violation.is_null()) {
    results.push_back(violation.at("kind").get<std::string>());
  }
  return results;
}

void PrintTo(const Row& row, std::ostream* stream) {
  *stream << row.command << ' ' << row.arguments;
}

std::string test_name(const ::testing::TestParamInfo<Row>& info) {
  std::string name = std::string(info.param.arguments) + ' ' + info.param.command;
  std::erase(name, '-');
  std::ranges::replace(name, ' ', '_');
  return name;
}

class NaturalPrograms : public ::testing::TestWithParam<Row> {};

TEST_P(NaturalPrograms, HasTheRightResult) {
  const Row& row = GetParam();
  Words line = split(row.command, ' ');
  const bool is_check = line.front() == "check";
  if (is_check) line.emplace_back("--json");
  line.insert(line.end(), {"--", FARSIDE_TEST_PROGRAMS "/natural_cases"});
  for (const std::string& argument : split(row.arguments, ' ')) line.push_back(argument);

  const Outcome outcome = run_farside(line);
  const Words results =
      is_check ? results_of_check(outcome) : Words{"exit " + std::to_string(outcome.status)};
  EXPECT_THAT(results, ::testing::Contains(::testing::AnyOfArray(split(row.right, '|'))))
      << outcome;
  if (row.says != nullptr) {
    EXPECT_THAT(outcome.out, ::testing::ContainsRegex(row.says));
  }
}

INSTANTIATE_TEST_SUITE_P(, NaturalPrograms, ::testing::ValuesIn(kRows), test_name);

}  // namespace
}  // namespace farside::testing
