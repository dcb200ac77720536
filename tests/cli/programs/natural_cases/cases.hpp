#pragma once

// Programs as people write them. Each function is a `main` of its own, and most take "bug" or
// "fixed" as their first argument.

#include <farside/farside.hpp>
#include <span>
#include <string>
#include <string_view>

namespace natural {

using farside::Word;
using Arguments = std::span<const std::string_view>;

inline Word number(std::string_view digits) { return std::stoull(std::string(digits)); }

// nodes.cpp
int build_order_by_value(Arguments args);
int captured_variable(Arguments args);
int function_local_static(Arguments args);
int function_pointer_in_message(Arguments args);
int global_transaction_ids(Arguments args);
int job_in_main(Arguments args);
int observe_on_every_rank(Arguments args);
int pointer_in_message(Arguments args);
int result_used_after_run(Arguments args);

// threads.cpp
int attached_threads(Arguments args);
int counters_of_all_threads(Arguments args);
int daemon_object_dies_early(Arguments args);
int mutex_around_calls(Arguments args);
int mutex_order(Arguments args);
int owned_var_two_writers(Arguments args);
int plain_data_race(Arguments args);
int std_atomic_interleaving(Arguments args);
int thread_index_reuse(Arguments args);
int thread_local_context(Arguments args);

// waiting.cpp
int await_counts_attempts(Arguments args);
int await_get_left_behind(Arguments args);
int await_until_drops_message(Arguments args);
int compare_swap_spin_lock(Arguments args);
int lease_expires(Arguments args);
int polling_a_flag(Arguments args);
int polling_with_test(Arguments args);
int thousand_loads(Arguments args);
int worker_until_stop(Arguments args);

// memory.cpp
int buffer_over_vector(Arguments args);
int half_word_deadlock(Arguments args);
int local_outlives_buffer(Arguments args);
int mixed_size_trace(Arguments args);
int six_byte_value(Arguments args);
int struct_load_order(Arguments args);
int three_byte_shared_var(Arguments args);
int view_with_memcpy(Arguments args);

}  // namespace natural
