// natural_cases NAME ARGUMENT...

#include <array>
#include <cstdio>
#include <vector>

#include "cases.hpp"

namespace natural {
namespace {

struct Case {
  std::string_view name;
  int (*run)(Arguments);
};

constexpr auto kCases = std::to_array<Case>({
    {"attached_threads", attached_threads},
    {"await_counts_attempts", await_counts_attempts},
    {"await_get_left_behind", await_get_left_behind},
    {"await_until_drops_message", await_until_drops_message},
    {"buffer_over_vector", buffer_over_vector},
    {"build_order_by_value", build_order_by_value},
    {"captured_variable", captured_variable},
    {"compare_swap_spin_lock", compare_swap_spin_lock},
    {"counters_of_all_threads", counters_of_all_threads},
    {"daemon_object_dies_early", daemon_object_dies_early},
    {"function_local_static", function_local_static},
    {"function_pointer_in_message", function_pointer_in_message},
    {"global_transaction_ids", global_transaction_ids},
    {"half_word_deadlock", half_word_deadlock},
    {"job_in_main", job_in_main},
    {"lease_expires", lease_expires},
    {"local_outlives_buffer", local_outlives_buffer},
    {"mixed_size_trace", mixed_size_trace},
    {"mutex_around_calls", mutex_around_calls},
    {"mutex_order", mutex_order},
    {"observe_on_every_rank", observe_on_every_rank},
    {"owned_var_two_writers", owned_var_two_writers},
    {"plain_data_race", plain_data_race},
    {"pointer_in_message", pointer_in_message},
    {"polling_a_flag", polling_a_flag},
    {"polling_with_test", polling_with_test},
    {"result_used_after_run", result_used_after_run},
    {"six_byte_value", six_byte_value},
    {"std_atomic_interleaving", std_atomic_interleaving},
    {"struct_load_order", struct_load_order},
    {"thousand_loads", thousand_loads},
    {"thread_index_reuse", thread_index_reuse},
    {"thread_local_context", thread_local_context},
    {"three_byte_shared_var", three_byte_shared_var},
    {"view_with_memcpy", view_with_memcpy},
    {"worker_until_stop", worker_until_stop},
});

}  // namespace
}  // namespace natural

int main(int argc, char** argv) {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  for (const auto& [name, run] : natural::kCases) {
    if (words.size() >= 2 && words[0] == name) return run(std::span(words).subspan(1));
  }
  std::fputs("usage: natural_cases NAME ARGUMENT...\n", stderr);
  return 2;
}
