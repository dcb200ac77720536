#pragma once

// The specifications of the shipped objects. src/spec/library says what each promises.

namespace farside::spec {

struct Specification;

const Specification& barrier();
const Specification& weak_lock();
const Specification& node_lock();
const Specification& strong_lock();
const Specification& asymmetric_lock();
const Specification& lock_table();
const Specification& ring_buffer();
const Specification& rpc();
const Specification& shared_var();
const Specification& owned_var();
const Specification& state_table();
const Specification& atomic();
const Specification& versioned();
const Specification& sc_region();
const Specification& group();

}  // namespace farside::spec
