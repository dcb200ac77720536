#pragma once

// The specifications of the shipped objects. src/spec/library has their text.

namespace farside::spec {

struct Specification;

const Specification& barrier();
const Specification& weak_lock();
const Specification& node_lock();
const Specification& strong_lock();

}  // namespace farside::spec
